/* Writes a recording on a thread of its own, so that a slow disk or pipe holds nothing else up. */
#ifndef STACKTOP_PIPELINE_RECORDER_H
#define STACKTOP_PIPELINE_RECORDER_H

#include "format/recording/recording.h"
#include "pipeline/worker.h"

/* Starts zeroed. */
struct recorder {
    struct worker worker;
    const char *path;
    struct recording_writer *writer;
    bool closed;      /* takes no more records */
    bool failed;      /* these three belong to the thread until it is joined */
    bool lost_reader; /* the failure is only that a pipe was closed */
    struct error error;
    bool overrun; /* the destination took nothing for so long that we gave up */
};

/* Creates the recording and starts the thread. */
bool recorder_start(struct recorder *recorder, const char *path, int poller, struct error *error);

/* Queues a record, which must carry no descriptors. Never blocks. */
void recorder_put(struct recorder *recorder, const struct record *record);

/* Says that the stream is complete. */
void recorder_finish(struct recorder *recorder);

/* Passes on what is queued, and joins a thread that has ended. False once it has failed. */
bool recorder_pump(struct recorder *recorder, struct error *error);

/* Waits until everything is written. False if the recording has failed. */
bool recorder_join(struct recorder *recorder, struct error *error);

#endif
