#include "format/measure.h"

#include "base/text.h"

bool measure_choose(struct measure *measure, const struct profile *profile,
                    const struct query *query, bool by_samples, struct error *error)
{
    const struct event_record samples = {.name = "samples", .unit = UNIT_COUNT};
    *measure = (struct measure){.event = samples, .scale = samples};
    if (profile_event_count(profile) == 0)
        return true;
    event_id id = query_event(query, profile, error);
    if (id == 0)
        return false;
    measure->event = *profile_event(profile, id);
    measure->counts_samples = by_samples && (measure->event.flags & EVENT_HAS_COUNTS);
    if (measure->counts_samples)
        return true;
    measure->scale = measure->event;
    /* Bare numbers, as in folded text, are the nearest thing to counts that such a file has. */
    if (by_samples && !text_equal(measure->event.unit, UNIT_COUNT))
        return FAIL(error, "the profile has %s but no sample counts; leave out --weight samples",
                    measure->event.unit);
    return true;
}

event_id *measure_list_events(const struct profile *profile, const struct query *query,
                              struct error *error)
{
    uint32_t count = profile_event_count(profile);
    event_id first = count > 0 ? query_event(query, profile, error) : 0;
    if (count > 0 && first == 0)
        return NULL;
    event_id *events = xcalloc((size_t)count + 1, sizeof *events);
    event_id *end = events;
    *end++ = first;
    bool is_chosen = query->event || query->mode != MODE_DEFAULT;
    for (event_id id = 1; id <= count && !is_chosen; id++)
        if (id != first && profile_event(profile, id)->kind != EVENT_WALL)
            *end++ = id;
    return events;
}

struct short_text measure_step(const struct event_record *scale)
{
    return scale->decimals > 0 ? units_decimal(1, scale->decimals) : (struct short_text){""};
}
