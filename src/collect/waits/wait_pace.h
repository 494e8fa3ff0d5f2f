/* How often the stacks of waits are taken, so that their cost stays bounded. */
#ifndef STACKTOP_COLLECT_WAITS_WAIT_PACE_H
#define STACKTOP_COLLECT_WAITS_WAIT_PACE_H

#include "collect/waits/waiters.h"

struct wait_method {
    uint64_t switch_period; /* one switch in this many is sampled; 0 if none is */
    uint64_t look_interval; /* the mean time between looks; 0 if they are not regular */
};

/* Starts zeroed, apart from `method` and `shortest_interval`. */
struct wait_pace {
    struct wait_method method;
    uint64_t shortest_interval; /* between looks, where switches give no stacks */
    uint64_t burst_start;
    uint32_t burst_samples;
    uint32_t fast_bursts;
    uint32_t calm_rounds;
    uint64_t draws;
};

/* Starts with samples at switches if `has_stacks`, and with frequent looks in any case. */
void wait_pace_start(struct wait_pace *pace, bool has_stacks);

/* Counts a sample at a switch. If they come too fast, it raises the period at once. */
void wait_pace_count_sample(struct wait_pace *pace, uint64_t time, uint64_t opened_period);

/* Looks more often at once if the tally so far shows that much is being missed. */
void wait_pace_hurry(struct wait_pace *pace, struct wait_tally tally);

/* Adapts the method to what the last `span` has seen. */
void wait_pace_review(struct wait_pace *pace, struct wait_tally tally, uint64_t span);

/* The pause before the next look: random, so that it keeps in step with no loop of the target. */
uint64_t wait_pace_pause(struct wait_pace *pace);

#endif
