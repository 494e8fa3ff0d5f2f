/*
 * A collector is one kind of measurement on a live target. The sampler drives those in the table
 * through these operations, on one thread. Collectors know each other only through the collection.
 */
#ifndef STACKTOP_COLLECT_COLLECTOR_H
#define STACKTOP_COLLECT_COLLECTOR_H

#include "collect/unsampled.h"
#include "perf/attachment.h"

#define NEVER UINT64_MAX /* as a time */

/* What the sampler must know before it attaches. Each plan adds to it. */
struct collector_needs {
    size_t events;    /* perf events on each thread and CPU, which take descriptors */
    bool large_rings; /* its records come in bursts, or must not be lost */
    bool symbols;     /* a command must be loaded before `open` */
};

/* What the collectors of one run share. It outlives them, and does not move. */
struct collection {
    struct capture_config config;
    struct collector_needs needs;
    struct attachment attachment; /* open from `prepare` on; has the target, emitter and ingest */

    /* Any collector may set these. */
    event_id clock;              /* the first event that samples CPU time, or 0 */
    struct unsampled *unsampled; /* of that clock, from `start` on; or NULL */
    uint64_t switches_until;     /* up to when its credits come from switches, and not from /proc */
    uint64_t time; /* of the present tick: up to when the target's use of time is known */
    bool is_quiet; /* at the last tick, the target had been mostly waiting */
    bool has_news; /* something new is collected and should show at once; the sampler clears it */
};

/*
 * The operations, in the order of a run. All but `plan` and `close` may be NULL. The sampler goes
 * down the table, but up it for `tick` and `close`. A failure before `start` ends the run.
 */
struct collector {
    /* Checks the config and states its needs, before anything is launched. NULL on failure. */
    void *(*plan)(struct collection *collection, struct error *error);
    /* Opens what must see a command from its exec, as loading comes between this and `open`. */
    bool (*prepare)(void *state, struct error *error);
    /* Opens and enables its event sets. They run once the attachment has started. */
    bool (*open)(void *state, struct error *error);
    /* Any delay is over, and the measured time begins. It may never come. */
    void (*start)(void *state);

    /* Sees each record in time order, before the ingest does, from `prepare` until `close` ends. */
    void (*see)(void *state, const struct perf_record *record);
    /* Reports what it has gathered: after a drain, a few times a second, and once after `stop`. */
    void (*tick)(void *state);
    /* Follows each of the sampler's drains. Returns when it needs the next one, or NEVER. */
    uint64_t (*poll)(void *state);
    /* A descriptor that calls for a `poll` when it is readable, or -1. Asked before each sleep. */
    int (*waker)(void *state);
    /* Obeys a request that concerns it, and ignores any other. False refuses it. */
    bool (*request)(void *state, const struct sampler_request *request, struct error *error);

    /* The measured time ends. What its events have written still arrives. */
    void (*stop)(void *state);
    /* Emits what is left and releases the state, however far the run got. */
    void (*close)(void *state);
};

/* The table, which ends with NULL. */
extern const struct collector *const collectors[];

#endif
