/* What an export adds up: the weights of an event, or its samples. */
#ifndef STACKTOP_FORMAT_MEASURE_H
#define STACKTOP_FORMAT_MEASURE_H

#include "profile/query.h"

struct measure {
    struct event_record event; /* id 0 if the profile has no events at all */
    bool counts_samples;
    const char *unit;
    uint32_t decimals;
};

/* Fails if the query names no event of the profile, or samples are wanted and are not known. */
bool measure_choose(struct measure *measure, const struct profile *profile,
                    const struct query *query, bool by_samples, struct error *error);

/* Whichever of the two is being added up. */
static inline uint64_t measure_of(const struct measure *measure, uint64_t weight, uint64_t samples)
{
    return measure->counts_samples ? samples : weight;
}

#endif
