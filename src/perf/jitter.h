/*
 * Keeps the timers of a clock out of step with the target. A fixed period sees the same phase of a
 * loop again and again, so each busy timer gets a new, random period every few samples. The
 * periods average to the one that was asked for, and a sample weighs the time that it stands for.
 */
#ifndef STACKTOP_PERF_JITTER_H
#define STACKTOP_PERF_JITTER_H

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "ingest/perf_record.h"

/* One open event. Times are nanoseconds. */
struct jitter_timer {
    int descriptor;
    int cpu;
    uint64_t period;
    uint64_t earlier_period; /* of the samples from before `changed` */
    uint64_t changed;
    uint64_t first_sample; /* since then */
    uint64_t last_sample;
    uint32_t samples;
    uint64_t credit; /* the part of a period that the change cut off; the next sample carries it */
    bool is_active;
};

/* Starts zeroed, apart from the first four fields. */
struct jitter {
    uint64_t mean;     /* the period that was asked for */
    uint64_t shortest; /* that the kernel will keep up */
    uint64_t seed;
    bool never_pauses; /* the timers are on CPUs, rather than on tasks or a cgroup */

    VEC(struct jitter_timer) timers;
    struct map timer_of_id; /* to position + 1 */
    VEC(uint32_t) active;   /* the timers that fired since the last redraw */
    int64_t excess;         /* of the weights over the mean, in all */
    struct map inherited;   /* tid to its samples from inherited copies */
    bool has_busy_copy;     /* an inherited copy fires often, and its period cannot be changed */
};

/* Takes charge of an event that is still disabled. The descriptor is borrowed. */
void jitter_add(struct jitter *jitter, int descriptor, int cpu, uint64_t id);

/* The weight of a sample, which must have its period and stream id. Call it once for each. */
uint64_t jitter_weigh(struct jitter *jitter, const struct perf_record *record);

/* Follows a drain that began at `woken`. Returns when the next is needed, or UINT64_MAX. */
uint64_t jitter_redraw(struct jitter *jitter, uint64_t woken);

/* Releases the memory. */
void jitter_free(struct jitter *jitter);

#endif
