#include "base/histogram.h"

#include "base/sums.h"

#include <math.h>

enum {
    STEPS = 1 << HISTOGRAM_STEP_BITS
};

static uint32_t bit_length(uint64_t value)
{
    return value ? 64 - (uint32_t)__builtin_clzll(value) : 0;
}

/* A bucket holds 2^shift values. */
static uint32_t bucket_shift(uint32_t bucket)
{
    return bucket < STEPS ? 0 : bucket / STEPS - 1;
}

uint32_t histogram_bucket(uint64_t value)
{
    uint32_t shift = value < STEPS ? 0 : bit_length(value / STEPS) - 1;
    return shift * STEPS + (uint32_t)(value >> shift);
}

uint64_t histogram_low(uint32_t bucket)
{
    uint32_t shift = bucket_shift(bucket);
    return (uint64_t)(bucket - shift * STEPS) << shift;
}

uint64_t histogram_high(uint32_t bucket)
{
    return histogram_low(bucket) + (((uint64_t)1 << bucket_shift(bucket)) - 1);
}

void histogram_add(struct histogram *histogram, uint32_t bucket, uint64_t count)
{
    if (count == 0)
        return;
    bucket = MIN(bucket, HISTOGRAM_BUCKETS - 1);
    VEC_EXTEND(&histogram->buckets, (size_t)bucket + 1);
    histogram->buckets.items[bucket] = saturating_sum(histogram->buckets.items[bucket], count);
    histogram->count = saturating_sum(histogram->count, count);
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent, uint64_t longest)
{
    double rank = fmax(1, ceil((double)histogram->count * percent / 100));
    uint64_t seen = 0;
    for (uint32_t bucket = 0; bucket < histogram->buckets.count; bucket++) {
        seen = saturating_sum(seen, histogram->buckets.items[bucket]);
        if ((double)seen >= rank) {
            uint64_t low = histogram_low(bucket);
            return MIN(low + (histogram_high(bucket) - low) / 2, longest);
        }
    }
    return 0;
}

size_t histogram_bars(const struct histogram *histogram,
                      struct histogram_bar bars[static HISTOGRAM_OCTAVES])
{
    size_t count = 0;
    for (uint32_t bucket = 0; bucket < histogram->buckets.count; bucket++) {
        uint64_t inside = histogram->buckets.items[bucket];
        if (count == 0 && inside == 0)
            continue;
        uint64_t value = histogram_low(bucket);
        if (count == 0 || value > bars[count - 1].high) {
            uint64_t low = value ? (uint64_t)1 << (bit_length(value) - 1) : 0;
            bars[count++] = (struct histogram_bar){.low = low, .high = low ? low + (low - 1) : 0};
        }
        bars[count - 1].count = saturating_sum(bars[count - 1].count, inside);
    }
    return count;
}

void histogram_free(struct histogram *histogram)
{
    VEC_FREE(&histogram->buckets);
    histogram->count = 0;
}
