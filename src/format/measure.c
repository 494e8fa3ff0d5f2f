#include "format/measure.h"

#include "base/text.h"

bool measure_choose(struct measure *measure, const struct profile *profile,
                    const struct query *query, bool by_samples, struct error *error)
{
    *measure = (struct measure){.event = {.name = "", .unit = UNIT_COUNT}, .unit = UNIT_COUNT};
    if (profile_event_count(profile) == 0)
        return true;
    event_id id = query_event(query, profile, error);
    if (id == 0)
        return false;
    measure->event = *profile_event(profile, id);
    measure->counts_samples = by_samples && (measure->event.flags & EVENT_HAS_COUNTS);
    if (measure->counts_samples)
        return true;
    measure->unit = measure->event.unit;
    measure->decimals = measure->event.decimals;
    /* Bare numbers, as in folded text, are the nearest thing to counts that such a file has. */
    if (by_samples && !text_equal(measure->unit, UNIT_COUNT))
        return FAIL(error, "the profile has %s but no sample counts; leave out --weight samples",
                    measure->unit);
    return true;
}
