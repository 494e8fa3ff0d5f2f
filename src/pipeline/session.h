/*
 * One run of the pipeline: a source thread, the naming threads and a writer thread around a
 * profile. Everything here is called from the thread that owns the profile.
 */
#ifndef STACKTOP_PIPELINE_SESSION_H
#define STACKTOP_PIPELINE_SESSION_H

#include "format/format.h"
#include "profile/model/profile.h"
#include "sampler/sampler.h"

struct session;

/* The strings and `capture` are borrowed for the life of the session; `files` is copied. */
struct session_config {
    const struct capture_config *capture; /* the live source, or NULL to read `files` */
    struct word_list files;
    struct read_options read;
    struct word_list recordings; /* where to record the live stream */
    bool ends_with_reader;       /* a recording's closed pipe needs no message */
    size_t memory_cap;           /* for the profile; 0 for none */
};

struct session_status {
    bool sampling;               /* the source is our own sampler, which takes requests */
    bool attached;               /* ... on a target that we did not launch */
    bool runs_command;           /* ... and a launched command, which stopping will end */
    bool streaming;              /* the source is a pipe */
    bool collecting;             /* the source has not ended */
    bool naming;                 /* some addresses still wait for their first names */
    bool finished;               /* the source has ended and every name has come */
    bool writing;                /* a recording is not yet complete */
    bool recorded;               /* there are recordings, and nothing has failed */
    double progress;             /* through the files, from 0 to 1; negative if unknown */
    const struct error *failure; /* of the source or a recording, or NULL */
};

/* Opens the source and starts the threads. NULL on failure. */
struct session *session_open(const struct session_config *config, struct error *error);

/* The profile, which changes only inside session_pump(). */
struct profile *session_profile(struct session *session);

/* Readable when session_pump() has work to do. */
int session_descriptor(const struct session *session);

/* Moves waiting records into the profile, for a few milliseconds at most. Never blocks. */
void session_pump(struct session *session);

/* Where the run stands. */
struct session_status session_status(const struct session *session);

/* Passes a request to the sampler. False if there is none, or it has ended. */
bool session_ask(struct session *session, const struct sampler_request *request);

/* Asks the source to end. Pump until the status says finished to get all that it had. */
void session_stop(struct session *session);

/* Gives up on inlines, lines and downloads that are still to come. */
void session_skip_details(struct session *session);

/* A new descriptor of the very file that a live module was mapped from, or -1. */
int session_open_module(const struct session *session, const struct module_record *module);

/*
 * Stops the source, completes the recordings and releases everything, the profile too. Treats
 * `command` as sampler_close() does. False if the source or a recording failed.
 */
bool session_close(struct session *session, struct launch *command, struct error *error);

#endif
