/* Samples of a command, kept as the kernel wrote them so that they can be unwound repeatedly. */
#ifndef STACKTOP_TESTS_SUPPORT_RAW_SAMPLES_H
#define STACKTOP_TESTS_SUPPORT_RAW_SAMPLES_H

#include "ingest/ingest.h"

struct raw_samples {
    struct perf_event_attr attr;
    struct buffer records;
};

/*
 * Runs a command and samples its main thread in user mode, with the largest stack dumps, until it
 * ends or there are `most` samples. False if the kernel refuses.
 */
bool raw_samples_take(struct raw_samples *samples, char *const command[], uint32_t frequency,
                      size_t most);

/* An ingest that sends its stream nowhere, and hands each sample to `visit`. */
struct raw_replay {
    void (*visit)(struct raw_replay *replay, const struct perf_record *record);
    struct ingest *ingest;
    struct emitter emitter;
    struct sink sink;
    struct ingest_handler handler;
};

/* Sets up a replay whose `visit` is set. */
void raw_replay_open(struct raw_replay *replay, const struct raw_samples *samples,
                     bool libunwind_only);

/* Feeds every record. It can be repeated; files and rules stay cached. */
void raw_replay_run(struct raw_replay *replay, const struct raw_samples *samples);

/* Releases what raw_replay_open() made. */
void raw_replay_close(struct raw_replay *replay);

#endif
