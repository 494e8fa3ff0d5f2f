#include "view/views/leaders.h"

#include "base/containers/map.h"
#include "profile/model/weight.h"
#include "profile/query/replay.h"

enum {
    MOST_SAMPLES = 300000, /* more would make each refresh of the Timeline slow */
    SHORTEST_PHASE = 4,    /* buckets */
    FLICKERS_IN_NOISE = 4,
};

struct contest {
    struct leaders *leaders;
    const struct timeline *timeline;
    uint64_t origin;
    struct map places; /* (bucket, function) to a place in `weights`, from 1 */
    VEC(uint64_t) weights;
    VEC(uint64_t) best; /* by bucket */
    size_t samples;
};

size_t leaders_bucket_at(const struct timeline *timeline, uint64_t time)
{
    struct time_range range = timeline->range;
    if (time <= range.from)
        return 0;
    if (time >= range.to)
        return timeline->bucket_count - 1;
    size_t bucket = weight_share(timeline->bucket_count, time - range.from, range.to - range.from);
    if (bucket + 1 < timeline->bucket_count && timeline_bucket_start(timeline, bucket + 1) <= time)
        bucket++;
    return bucket;
}

size_t leaders_phase_end(const struct leaders *leaders, size_t bucket, bool right)
{
    const function_id *functions = leaders->functions.items;
    size_t step = right ? 1 : SIZE_MAX;
    while (bucket + step < leaders->functions.count &&
           functions[bucket + step] == functions[bucket])
        bucket += step;
    return bucket;
}

/* The innermost frame that is real code of its own: no marker, and not inlined. */
static function_id leaf_of(const struct visible_sample *sample)
{
    for (size_t i = sample->depth; i-- > 0;)
        if (!(sample->frames[i].flags & (FRAME_MARKER | FRAME_INLINED)))
            return sample->frames[i].function;
    return 0;
}

static bool count_sample(void *context, const struct visible_sample *sample)
{
    struct contest *contest = context;
    function_id function = leaf_of(sample);
    uint64_t time = sample->sample.time - MIN(sample->sample.time, contest->origin);
    size_t bucket = leaders_bucket_at(contest->timeline, time);
    uint32_t place = map_get(&contest->places, bucket, function);
    if (place == 0) {
        VEC_PUSH(&contest->weights, 0);
        place = (uint32_t)contest->weights.count;
        map_put(&contest->places, bucket, function, place);
    }
    uint64_t weight = contest->weights.items[place - 1] += sample->sample.weight;
    if (weight > contest->best.items[bucket]) {
        contest->best.items[bucket] = weight;
        contest->leaders->functions.items[bucket] = function;
    }
    return ++contest->samples < MOST_SAMPLES;
}

/* A phase goes on across a short pause, as when its thread had no CPU for a moment. */
static void bridge_pauses(struct leaders *leaders)
{
    function_id *functions = leaders->functions.items;
    size_t count = leaders->functions.count;
    for (size_t from = 0, to = 0; from < count; from = to) {
        to = leaders_phase_end(leaders, from, true) + 1;
        if (functions[from] != 0 || from == 0 || to == count || to - from >= SHORTEST_PHASE ||
            functions[from - 1] != functions[to])
            continue;
        for (size_t bucket = from; bucket < to; bucket++)
            functions[bucket] = functions[to];
    }
}

/* A few short phases in a row may be a spike and its edges. Many are noise. */
static void blur_noise(struct leaders *leaders)
{
    size_t count = leaders->functions.count;
    for (size_t from = 0; from < count;) {
        size_t to = from;
        size_t flickers = 0;
        for (size_t end;
             to < count && (end = leaders_phase_end(leaders, to, true) + 1) - to < SHORTEST_PHASE;
             to = end)
            flickers++;
        for (; from < to && flickers >= FLICKERS_IN_NOISE; from++)
            leaders->functions.items[from] = LEADERS_VARIOUS;
        from = leaders_phase_end(leaders, to, true) + 1;
    }
}

void leaders_find(struct leaders *leaders, struct profile *profile, const struct query *query,
                  const struct timeline *timeline)
{
    leaders->functions.count = 0;
    if (timeline->bucket_count == 0)
        return;
    struct contest contest = {leaders, timeline, profile_origin(profile)};
    VEC_EXTEND(&leaders->functions, timeline->bucket_count);
    VEC_EXTEND(&contest.best, timeline->bucket_count);
    struct query running = *query;
    running.event = timeline->event.name;
    if (!profile_each_sample(profile, &running, count_sample, &contest))
        leaders->functions.count = 0;
    bridge_pauses(leaders);
    blur_noise(leaders);
    map_free(&contest.places);
    VEC_FREE(&contest.weights);
    VEC_FREE(&contest.best);
}
