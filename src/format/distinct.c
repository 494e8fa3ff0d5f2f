/* Frames last only for one visit, so one walk sums and a second delivers. */
#include "format/distinct.h"

#include "base/containers/map.h"
#include "base/containers/vec.h"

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

bool distinct_each_stack(struct profile *profile, const struct query *query, sample_visitor *visit,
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
