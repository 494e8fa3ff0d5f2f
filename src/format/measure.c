#include "format/measure.h"

#include "base/containers/map.h"
#include "base/containers/vec.h"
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
        if (id != first && profile_event(profile, id)->kind != EVENT_WALL &&
            !(profile_event(profile, id)->flags & EVENT_IS_HIDDEN))
            *end++ = id;
    return events;
}

struct short_text measure_step(const struct event_record *scale)
{
    return scale->decimals > 0 ? units_decimal(1, scale->decimals) : (struct short_text){""};
}

struct sum {
    uint64_t first_position;
    uint64_t weight;
    uint64_t count;
};

struct summing {
    struct map ids; /* (stack, thread) to an index of `sums`, plus one */
    VEC(struct sum) sums;
    uint64_t position; /* in the walk */
    size_t delivered;
    sample_visitor *visit;
    void *context;
};

static bool add_sample(void *context, const struct visible_sample *visible)
{
    struct summing *summing = context;
    const struct sample_record *sample = &visible->sample;
    uint32_t id = map_get(&summing->ids, sample->stack, sample->thread);
    if (id == 0) {
        VEC_PUSH(&summing->sums, (struct sum){.first_position = summing->position});
        id = (uint32_t)summing->sums.count;
        map_put(&summing->ids, sample->stack, sample->thread, id);
    }
    summing->sums.items[id - 1].weight += sample->weight;
    summing->sums.items[id - 1].count += sample->count;
    summing->position++;
    return true;
}

static bool deliver_if_first(void *context, const struct visible_sample *visible)
{
    struct summing *summing = context;
    const struct sum *sum = &summing->sums.items[summing->delivered];
    if (summing->position++ != sum->first_position)
        return true;
    struct visible_sample summed = *visible;
    summed.sample.weight = sum->weight;
    summed.sample.count = sum->count;
    return summing->visit(summing->context, &summed) && ++summing->delivered < summing->sums.count;
}

/* Frames last only for one visit, so one walk sums and a second delivers. */
bool measure_each_stack(struct profile *profile, const struct query *query, sample_visitor *visit,
                        void *context)
{
    struct summing summing = {.visit = visit, .context = context};
    profile_each_sample(profile, query, add_sample, &summing);
    map_free(&summing.ids);
    summing.position = 0;
    if (summing.sums.count > 0)
        profile_each_sample(profile, query, deliver_if_first, &summing);
    bool is_complete = summing.delivered == summing.sums.count;
    VEC_FREE(&summing.sums);
    return is_complete;
}
