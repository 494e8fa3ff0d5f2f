/* Weight together with the number of samples behind it. */
#ifndef STACKTOP_PROFILE_MODEL_AMOUNT_H
#define STACKTOP_PROFILE_MODEL_AMOUNT_H

#include <stdbool.h>
#include <stdint.h>

/* A feed checks each event's grand total, so sums of its parts cannot overflow. */
struct amount {
    uint64_t weight;
    uint64_t count;
};

/* Adds `more` to `sum`. */
static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->weight += more.weight;
    sum->count += more.count;
}

/* What is left of `sum` without one of its parts. */
static inline struct amount amount_less(struct amount sum, struct amount part)
{
    return (struct amount){sum.weight - part.weight, sum.count - part.count};
}

/* Whether there is neither weight nor a sample. */
static inline bool amount_is_zero(struct amount amount)
{
    return (amount.weight | amount.count) == 0;
}

#endif
