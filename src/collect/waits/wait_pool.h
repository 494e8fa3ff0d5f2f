/*
 * One thread's time in waits whose stacks were not taken. It is shared out among the stacks that
 * were, each by the missed time that it stands for, so the total stays exact and the shares fair.
 */
#ifndef STACKTOP_COLLECT_WAITS_WAIT_POOL_H
#define STACKTOP_COLLECT_WAITS_WAIT_POOL_H

#include "stream/emitter.h"

struct wait_claim {
    stack_id stack;
    double weight;
};

/* Starts zeroed. */
struct wait_pool {
    uint64_t missed;
    VEC(struct wait_claim) claims;
    bool has_fresh_claim; /* one was made since the last sharing */
    uint32_t rounds_held;
};

/* When we last looked at sleeping threads: later than planned, on a busy machine. Starts zeroed. */
struct look_history {
    uint64_t gaps[64];
    size_t count;
    uint64_t last;
};

/* Notes a round of looks. */
void look_history_add(struct look_history *history, uint64_t time);

/* The chance that a look falls in a wait of this length, going by the recent gaps. */
double look_history_chance(const struct look_history *history, uint64_t duration);

/* Notes a wait whose stack was taken, which had this chance of happening. */
void wait_pool_claim(struct wait_pool *pool, stack_id stack, uint64_t duration, double chance);

/* Whether to share now. Time without a fresh claim is held back for a few rounds to await one. */
bool wait_pool_is_due(struct wait_pool *pool);

/*
 * Emits the claimed time as samples like `model`, end to end up to `model->time`, which it moves
 * back. Returns the time that nothing claims. The pool is then empty.
 */
uint64_t wait_pool_share(struct wait_pool *pool, struct emitter *emitter,
                         struct sample_record *model);

/* Forgets the claims, as when their stack ids end with an epoch, and releases their memory. */
void wait_pool_forget(struct wait_pool *pool);

#endif
