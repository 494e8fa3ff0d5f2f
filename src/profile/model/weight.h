/* Weights: their sums, and their text in the unit and decimals of their event. */
#ifndef STACKTOP_PROFILE_MODEL_WEIGHT_H
#define STACKTOP_PROFILE_MODEL_WEIGHT_H

#include "base/units.h"
#include "stream/record.h"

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

/* Whether the event's weights are nanoseconds. */
bool weight_is_time(const struct event_record *event);

/* Short, for people: "12.8 ms", "1.50 MiB", "26.1k", "0.25". At most 9 characters in common use. */
struct short_text weight_text(const struct event_record *event, uint64_t weight);

/* As weight_text(), with a sign, for a difference of weights: "+1.20 s", "-35", "0". */
struct short_text weight_change_text(const struct event_record *event, double change);

/* Exact, in the event's unit, for programs: "12800000", "0.25". */
struct short_text weight_exact(const struct event_record *event, uint64_t weight);

/* `weight` times `part` over `whole`, rounded down, without overflow. 0 if `whole` is 0. */
uint64_t weight_share(uint64_t weight, uint64_t part, uint64_t whole);

#endif
