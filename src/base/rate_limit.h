/* A limit on how often something may happen: a burst at once, and a steady rate after that. */
#ifndef STACKTOP_BASE_RATE_LIMIT_H
#define STACKTOP_BASE_RATE_LIMIT_H

#include "base/clock.h"

#include <stdbool.h>

/* Starts with `per_second` and `burst` set, and the rest zeroed. */
struct allowance {
    double per_second;
    double burst;
    double used;
    uint64_t time;
};

/* Uses up one occurrence at `time`. False if none is left. */
static inline bool allowance_take(struct allowance *allowance, uint64_t time)
{
    if (time > allowance->time) {
        double regained = (double)(time - allowance->time) * allowance->per_second / (double)SECOND;
        allowance->used = allowance->used > regained ? allowance->used - regained : 0;
        allowance->time = time;
    }
    if (allowance->used + 1 > allowance->burst)
        return false;
    allowance->used++;
    return true;
}

#endif
