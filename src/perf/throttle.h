/* Estimates the samples that an event missed while the kernel had paused it for firing too fast. */
#ifndef STACKTOP_PERF_THROTTLE_H
#define STACKTOP_PERF_THROTTLE_H

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "ingest/perf_record.h"

/* An event on one CPU. Times are nanoseconds, or 0 if there are none. */
struct throttle_place {
    uint64_t paused_since;
    uint64_t sampled;  /* last */
    uint64_t interval; /* between its last two samples */
};

/* Starts zeroed, apart from `longest_pause`. */
struct throttle {
    uint64_t longest_pause; /* a kernel tick; if it seems longer, the thread was not running */
    VEC(struct throttle_place) places;
    struct map place_numbers; /* to position + 1 */
    uint64_t paused;          /* nanoseconds not yet turned into samples */
    uint64_t interval;        /* of the place that paused last */
};

/* Takes a THROTTLE or UNTHROTTLE record. */
void throttle_see(struct throttle *throttle, const struct perf_record *record);

/* Learns from a sample how fast the event fires. It is optional. */
void throttle_see_sample(struct throttle *throttle, const struct perf_record *record);

/*
 * The samples missed since the last call. If the attributes do not tell their rate, it is that of
 * the samples before the pause, or else `top_frequency`, above which the kernel throttles.
 */
uint64_t throttle_take_missed(struct throttle *throttle, const struct perf_event_attr *attr,
                              uint64_t top_frequency);

/* Releases the memory. */
void throttle_free(struct throttle *throttle);

#endif
