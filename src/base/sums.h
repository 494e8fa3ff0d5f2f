/* Sums and differences of counts that stop at the ends of their range. */
#ifndef STACKTOP_BASE_SUMS_H
#define STACKTOP_BASE_SUMS_H

#include <stdint.h>

/* The sum, or UINT64_MAX if it is larger. */
static inline uint64_t saturating_sum(uint64_t first, uint64_t second)
{
    return first > UINT64_MAX - second ? UINT64_MAX : first + second;
}

/* How much `after` is above `before`, or 0 if it is not. */
static inline uint64_t saturating_rise(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

#endif
