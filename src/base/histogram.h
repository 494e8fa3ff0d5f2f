/*
 * Log-linear buckets for durations: 32 to each power of two, so the middle of a bucket is within
 * 1.6% of every value in it. Bucket numbers are stored in recordings and never change.
 */
#ifndef STACKTOP_BASE_HISTOGRAM_H
#define STACKTOP_BASE_HISTOGRAM_H

#include "base/containers/vec.h"

#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 5,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS,
    HISTOGRAM_OCTAVES = 65,
};

/* A zeroed histogram is empty. */
struct histogram {
    VEC(uint64_t) buckets; /* up to the highest one in use */
    uint64_t count;
};

/* The values from `low` to `high`, both included. */
struct histogram_bar {
    uint64_t low;
    uint64_t high;
    uint64_t count;
};

/* The bucket of a value. */
uint32_t histogram_bucket(uint64_t value);

/* The lowest value in a bucket, which is below HISTOGRAM_BUCKETS. */
uint64_t histogram_low(uint32_t bucket);

/* The highest value in a bucket, which is below HISTOGRAM_BUCKETS. */
uint64_t histogram_high(uint32_t bucket);

/* Adds `count` values to a bucket. Sums saturate, and a bucket out of range counts as the last. */
void histogram_add(struct histogram *histogram, uint32_t bucket, uint64_t count);

/*
 * The value that `percent` of the values do not exceed (nearest rank), as the middle of its bucket
 * but at most `longest`, the known maximum. 0 if the histogram is empty.
 */
uint64_t histogram_percentile(const struct histogram *histogram, double percent, uint64_t longest);

/* For drawing: one bar per power of two, from the first in use to the last. Returns how many. */
size_t histogram_bars(const struct histogram *histogram,
                      struct histogram_bar bars[static HISTOGRAM_OCTAVES]);

/* Releases the memory and leaves the histogram empty. */
void histogram_free(struct histogram *histogram);

#endif
