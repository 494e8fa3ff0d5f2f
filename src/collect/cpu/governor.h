/* Lowers the sampling rate when one thread cannot keep up with all CPUs, and raises it again. */
#ifndef STACKTOP_COLLECT_CPU_GOVERNOR_H
#define STACKTOP_COLLECT_CPU_GOVERNOR_H

#include <stdint.h>

/* Totals since the events were opened. */
struct sampler_effort {
    uint64_t time;
    uint64_t cpu_time; /* of the sampler's thread */
    uint64_t taken;    /* samples */
    uint64_t lost;
};

/* Starts with only `wanted` and `frequency` set. */
struct governor {
    uint32_t wanted;
    uint32_t frequency;
    struct sampler_effort last; /* at the start of the present window */
    uint32_t strained_windows;  /* in a row */
    uint64_t last_effort;       /* when twice the rate would last have been too much */
};

/* When to call governor_review() next, at the earliest. */
uint64_t governor_due(const struct governor *governor);

/* The frequency to sample at from now on. After a change, the totals may start anew. */
uint32_t governor_review(struct governor *governor, struct sampler_effort now);

#endif
