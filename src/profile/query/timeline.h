/* What each thread did over time. */
#ifndef STACKTOP_PROFILE_QUERY_TIMELINE_H
#define STACKTOP_PROFILE_QUERY_TIMELINE_H

#include "base/containers/arena.h"
#include "base/containers/vec.h"
#include "profile/query/query.h"

/* One lane's weight in one bucket. Nanoseconds, unless the timeline's event is not a time. */
struct activity {
    uint64_t user;
    uint64_t kernel;
    uint64_t waiting;
};

struct lane {
    struct thread_record thread; /* under its last name */
    struct activity sum;
    struct activity *buckets;
};

/* Starts zeroed, and can be filled again and again. It does not change when the profile does. */
struct timeline {
    struct event_record event; /* that `user` and `kernel` come from */
    struct time_range range;
    size_t bucket_count;    /* 0 if the profile has no times */
    uint64_t bucket_span;   /* about this many nanoseconds each */
    bool has_waits;         /* waits were collected, so `waiting` means something */
    struct lane all;        /* the sum of the lanes */
    VEC(struct lane) lanes; /* busiest first; past 1,000 threads, the last one holds the rest */
    struct arena storage;
};

/*
 * Divides the query's range into equal buckets. The query's filters apply; its hidden frames do
 * not. For an event of CPU, waiting or wall time, lanes show both running and waiting. Costs a
 * pass over the samples in the range.
 */
void timeline_build(struct timeline *timeline, struct profile *profile, const struct query *query,
                    size_t bucket_count);

/* As timeline_build(), but fills in only `all`, which takes less memory with many buckets. */
void timeline_build_sum(struct timeline *timeline, struct profile *profile,
                        const struct query *query, size_t bucket_count);

/* The time at which a bucket starts; for `bucket_count`, the end of the range. */
uint64_t timeline_bucket_start(const struct timeline *timeline, size_t bucket);

/* Releases the lanes and leaves the timeline empty. */
void timeline_free(struct timeline *timeline);

#endif
