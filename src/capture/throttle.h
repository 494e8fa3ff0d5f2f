/* Estimates the samples that an event missed while the kernel had paused it for firing too fast. */
#ifndef STACKTOP_CAPTURE_THROTTLE_H
#define STACKTOP_CAPTURE_THROTTLE_H

#include "base/vec.h"
#include "ingest/perf_record.h"

/* Starts zeroed, apart from `longest_pause`. */
struct throttle {
    uint64_t longest_pause;     /* a kernel tick; if it seems longer, the thread was not running */
    VEC(uint64_t) paused_since; /* by CPU, or 0 */
    uint64_t paused;            /* nanoseconds not yet turned into samples */
};

/* Takes a THROTTLE or UNTHROTTLE record. */
void throttle_see(struct throttle *throttle, const struct perf_record *record);

/* The samples missed since the last call, had they come `frequency` times a second. */
uint64_t throttle_take_missed(struct throttle *throttle, uint64_t frequency);

/* Releases the memory. */
void throttle_free(struct throttle *throttle);

#endif
