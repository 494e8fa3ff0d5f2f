/* What an export adds up: the weights of an event, or its samples. */
#ifndef STACKTOP_FORMAT_MEASURE_H
#define STACKTOP_FORMAT_MEASURE_H

#include "base/units.h"
#include "profile/query/query.h"
#include "profile/query/replay.h"

struct measure {
    struct event_record event; /* id 0 if the profile has no events at all */
    struct event_record scale; /* the name, unit and decimals of what is added up */
    bool counts_samples;
};

/* Fails if the query names no event of the profile, or samples are wanted and are not known. */
bool measure_choose(struct measure *measure, const struct profile *profile,
                    const struct query *query, bool by_samples, struct error *error);

/* Whichever of the two is being added up. */
static inline uint64_t measure_of(const struct measure *measure, uint64_t weight, uint64_t samples)
{
    return measure->counts_samples ? samples : weight;
}

/*
 * The events for a format that holds several: the one that the query chooses or else all, the
 * default one first. Wall time is among all only as the default. The caller frees the list, which
 * ends in 0. NULL if the query names no event of the profile.
 */
event_id *measure_list_events(const struct profile *profile, const struct query *query,
                              struct error *error);

/* For formats without fractions: "0.01" if that is what one of the weights stands for, else "". */
struct short_text measure_step(const struct event_record *scale);

/*
 * For formats that keep no times: visits the first sample of each distinct thread and stack, with
 * the weight and count of all of them. False if the visitor stopped the walk.
 */
bool measure_each_stack(struct profile *profile, const struct query *query, sample_visitor *visit,
                        void *context);

#endif
