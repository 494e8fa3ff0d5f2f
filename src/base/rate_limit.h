/* A limit on how often something may happen: a burst at once, and a steady rate after that. */
#ifndef STACKTOP_BASE_RATE_LIMIT_H
#define STACKTOP_BASE_RATE_LIMIT_H

#include "base/clock.h"

#include <stdbool.h>

/* Starts with `per_second` and `burst` set, and the rest zeroed. */
struct rate_limit {
    double per_second;
    double burst;
    double used;
    uint64_t time;
};

/* Uses up one occurrence at `time`. False if none is left. */
static inline bool rate_limit_take(struct rate_limit *limit, uint64_t time)
{
    if (time > limit->time) {
        double regained = (double)(time - limit->time) * limit->per_second / (double)SECOND;
        limit->used = limit->used > regained ? limit->used - regained : 0;
        limit->time = time;
    }
    if (limit->used + 1 > limit->burst)
        return false;
    limit->used++;
    return true;
}

#endif
