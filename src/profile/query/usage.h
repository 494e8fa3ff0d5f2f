/* What the counters, rather than the samples, say about the target as a whole. */
#ifndef STACKTOP_PROFILE_QUERY_USAGE_H
#define STACKTOP_PROFILE_QUERY_USAGE_H

#include "profile/model/profile.h"

/* Nanoseconds. A zeroed sum is empty. */
struct usage {
    uint64_t span; /* the elapsed time covered; 0 if nothing is known */
    uint64_t user; /* these three are summed over threads */
    uint64_t kernel;
    uint64_t runnable;
    uint64_t waiting;  /* the part of the span in which the target as a whole wanted no CPU */
    uint32_t threads;  /* the most seen */
    uint64_t resident; /* bytes at the end; 0 if unknown */
};

/* Percentages of the span, as top shows them: 200 is two threads for all of the time. */
struct usage_shares {
    double user;
    double kernel;
    double runnable;
    double waiting;
    double cpu; /* user plus kernel */
};

struct counter_sum {
    const char *name;
    uint64_t value;
    uint64_t span; /* the elapsed time covered */
};

/* Adds one reading to a sum. */
void usage_add(struct usage *sum, const struct usage_record *reading);

/* A sum as percentages. */
struct usage_shares usage_shares(const struct usage *usage);

/* The same in whole numbers, such that user and kernel still add up to CPU. */
struct usage_shares usage_rounded_shares(const struct usage *usage);

/* The usage in a range (`to` 0: to the end). Readings that cross its ends count in part. */
struct usage profile_usage(const struct profile *profile, struct time_range range);

/* The usage in each of `count` equal parts of a range. */
void profile_usage_buckets(const struct profile *profile, struct time_range range,
                           struct usage *buckets, size_t count);

/* The bytes a second by which resident memory keeps growing in a range; 0 unless it does. */
uint64_t profile_memory_growth(const struct profile *profile, struct time_range range);

/* The number of counters that the profile has readings of. */
size_t profile_counter_count(const struct profile *profile);

/* The rise in a range of the counter at `index`, which counts from 0 in order of arrival. */
struct counter_sum profile_counter(const struct profile *profile, size_t index,
                                   struct time_range range);

/* As profile_counter(), by name. The span is 0 if there is no such counter. */
struct counter_sum profile_counter_named(const struct profile *profile, const char *name,
                                         struct time_range range);

#endif
