/*
 * Joins deferred callchains. Since Linux 6.19, a sample's callchain may end in a cookie. The user
 * frames then follow in a record with that cookie, when the thread next leaves the kernel.
 */
#ifndef STACKTOP_FORMAT_PERF_DATA_DEFERRED_H
#define STACKTOP_FORMAT_PERF_DATA_DEFERRED_H

#include "base/containers/buffer.h"
#include "base/containers/registry.h"
#include "ingest/ingest.h"

/* Starts zeroed. */
struct deferred_chains {
    struct registry visits; /* by tid */
    struct buffer joined;
    size_t bytes; /* that the visits hold */
};

/*
 * Passes a sample to `handler`: at once, or else when its user frames have come. If they never do,
 * it goes as it is, and the ingest marks its stack as cut.
 */
void deferred_take_sample(struct deferred_chains *chains, const struct perf_record *record,
                          struct ingest_handler *handler);

/* Sees any other record, before the ingest acts on it. */
void deferred_see(struct deferred_chains *chains, const struct perf_record *record);

/* Passes on every sample that still waits. */
void deferred_flush(struct deferred_chains *chains);

/* Releases the memory, and drops the samples that still wait. */
void deferred_free(struct deferred_chains *chains);

#endif
