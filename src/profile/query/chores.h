/* What HotSpot and V8 do for themselves: collecting garbage, and compiling. */
#ifndef STACKTOP_PROFILE_QUERY_CHORES_H
#define STACKTOP_PROFILE_QUERY_CHORES_H

#include "profile/query/analysis.h"

struct chore_cost {
    const char *name; /* "garbage collection" or "JIT compilation" */
    uint64_t weight;  /* without waits */
};

/* The chore that costs more. Its weight is 0 in a program that has neither. */
struct chore_cost analysis_heaviest_chore(const struct analysis *analysis);

#endif
