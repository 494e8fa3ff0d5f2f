/* Exact counts and latencies of traced functions and system calls, over the whole run. */
#ifndef STACKTOP_PROFILE_MODEL_CALLS_H
#define STACKTOP_PROFILE_MODEL_CALLS_H

#include "profile/model/profile.h"

/* One traced call. */
struct listed_call {
    const char *name;
    const char *thread_name;
    uint32_t pid;
    uint32_t tid;
    uint32_t depth;
    uint64_t time; /* of its entry, on the source's clock */
    uint64_t duration;
};

struct call_listing {
    const struct listed_call *calls; /* in order of arrival */
    size_t count;
    uint64_t left_out; /* for want of room; never the slowest */
};

/* The number of traced names. A function and a system call of one name are two. */
size_t profile_traced_count(const struct profile *profile);

/*
 * The sum of the records of the name at `index`, which counts from 0 in order of arrival. Tallies
 * come by rising key, `callers` is the profile's event, and `time` is that of the latest record.
 * The tallies are valid until the next record.
 */
struct calls_record profile_traced(const struct profile *profile, size_t index);

/* How long the name at `index` has been traced, without the times when that was off. */
uint64_t profile_traced_span(const struct profile *profile, size_t index);

/* The single calls that were kept. Valid until the next record. */
struct call_listing profile_call_listing(const struct profile *profile);

#endif
