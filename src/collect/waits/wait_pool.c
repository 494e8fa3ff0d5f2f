#include "collect/waits/wait_pool.h"

enum {
    MOST_ROUNDS_HELD = 4,
    CLAIM_DECAY = 16,     /* old claims only serve where there are no new ones */
    FAINTEST_CLAIM = 1000 /* claims below this part of all are dropped */
};

void look_history_add(struct look_history *history, uint64_t time)
{
    if (history->last != 0 && time > history->last)
        history->gaps[history->count++ % COUNT_OF(history->gaps)] = time - history->last;
    history->last = time;
}

/* Of the moments in a gap at which the wait may begin, those in its last `duration` are caught. */
double look_history_chance(const struct look_history *history, uint64_t duration)
{
    uint64_t caught = 0;
    uint64_t all = 0;
    for (size_t i = 0; i < COUNT_OF(history->gaps); i++) {
        caught += MIN(duration, history->gaps[i]);
        all += history->gaps[i];
    }
    return all > 0 ? (double)caught / (double)all : 0;
}

void wait_pool_claim(struct wait_pool *pool, stack_id stack, uint64_t duration, double chance)
{
    if (chance <= 0 || chance >= 1 || duration == 0)
        return;
    double weight = (double)duration * (1 / chance - 1);
    pool->has_fresh_claim = true;
    VEC_EACH (claim, &pool->claims) {
        if (claim->stack == stack) {
            claim->weight += weight;
            return;
        }
    }
    VEC_PUSH(&pool->claims, (struct wait_claim){stack, weight});
}

bool wait_pool_is_due(struct wait_pool *pool)
{
    return pool->missed > 0 && (pool->has_fresh_claim || ++pool->rounds_held >= MOST_ROUNDS_HELD);
}

static void age_claims(struct wait_pool *pool, double sum)
{
    size_t kept = 0;
    VEC_EACH (claim, &pool->claims) {
        if (claim->weight * FAINTEST_CLAIM >= sum)
            pool->claims.items[kept++] =
                (struct wait_claim){claim->stack, claim->weight / CLAIM_DECAY};
    }
    /* Claims that have served twice say nothing about the present. */
    pool->claims.count = pool->has_fresh_claim ? kept : 0;
}

uint64_t wait_pool_share(struct wait_pool *pool, struct emitter *emitter,
                         struct sample_record *model)
{
    double sum = 0;
    VEC_EACH (claim, &pool->claims)
        sum += claim->weight;
    uint64_t left = pool->missed;
    VEC_EACH (claim, &pool->claims) {
        uint64_t share = (uint64_t)((double)pool->missed * claim->weight / sum);
        model->stack = claim->stack;
        model->weight = claim == &VEC_LAST(&pool->claims) ? left : MIN(share, left);
        if (model->weight > 0)
            emit_sample(emitter, *model);
        model->time -= MIN(model->weight, model->time);
        left -= model->weight;
    }
    age_claims(pool, sum);
    pool->missed = pool->rounds_held = 0;
    pool->has_fresh_claim = false;
    return left;
}

void wait_pool_forget(struct wait_pool *pool)
{
    VEC_FREE(&pool->claims);
    pool->has_fresh_claim = false;
}
