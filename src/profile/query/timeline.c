#include "profile/query/timeline.h"

#include "profile/model/weight.h"
#include "profile/query/sample_selector.h"

enum {
    MOST_LANES = 1000
};

enum doing {
    NOT_SHOWN,
    IN_USER_CODE,
    IN_KERNEL,
    WAITING,
};

/* Small, because every sample looks one up. */
struct cell_role {
    uint16_t doing : 2;
    uint16_t lane : 14;
};

struct builder {
    struct timeline *timeline;
    struct sample_selector selector;
    event_id running;
    event_id waiting;
    struct cell_role *roles; /* by cell */
    uint64_t start;          /* of the range, on the profile's clock */
    uint64_t length;
    size_t last_bucket; /* where the last sample went, which suits most of the next ones */
    struct bounds last_bounds;
};

static void record(struct activity *activity, enum doing doing, uint64_t weight)
{
    *(doing == WAITING     ? &activity->waiting
      : doing == IN_KERNEL ? &activity->kernel
                           : &activity->user) += weight;
}

static void add_activity(struct activity *sum, const struct activity *more)
{
    sum->user += more->user;
    sum->kernel += more->kernel;
    sum->waiting += more->waiting;
}

static void classify_cells(struct builder *builder, struct activity *of_thread)
{
    const struct cell_table *table = &builder->selector.profile->detail.cells;
    builder->roles = xcalloc(table->cells.count, sizeof *builder->roles);
    for (cell_id id = 0; id < table->cells.count; id++) {
        const struct cell *cell = &table->cells.items[id];
        uint64_t weight = selector_amount(&builder->selector, id).weight;
        if (weight == 0 || (cell->event != builder->running && cell->event != builder->waiting))
            continue;
        uint8_t traits = selector_shape(&builder->selector, cell).traits;
        if (traits & TRAIT_DROPPED)
            continue;
        enum doing doing = cell->event == builder->waiting   ? WAITING
                           : (traits & TRAIT_ENDS_IN_KERNEL) ? IN_KERNEL
                                                             : IN_USER_CODE;
        builder->roles[id].doing = doing & 3;
        record(&of_thread[cell->thread], doing, weight);
        record(&builder->timeline->all.sum, doing, weight);
    }
}

static int compare_lanes(const void *first, const void *second)
{
    const struct lane *a = first;
    const struct lane *b = second;
    if (a->sum.user + a->sum.kernel != b->sum.user + b->sum.kernel)
        return COMPARE(b->sum.user + b->sum.kernel, a->sum.user + a->sum.kernel);
    return a->thread.tid != b->thread.tid ? COMPARE(a->thread.tid, b->thread.tid)
                                          : COMPARE(a->thread.id, b->thread.id);
}

static int compare_starts(const void *first, const void *second)
{
    const struct lane *a = first;
    const struct lane *b = second;
    return a->thread.started != b->thread.started ? COMPARE(a->thread.started, b->thread.started)
                                                  : compare_lanes(first, second);
}

/* The busiest get lanes of their own, in which processes then follow each other as they started. */
static void order_lanes(struct timeline *timeline)
{
    size_t count = timeline->lanes.count;
    VEC_SORT(&timeline->lanes, compare_lanes);
    vec_sort(timeline->lanes.items, count > MOST_LANES ? MOST_LANES - 1 : count,
             sizeof(struct lane), compare_starts);
}

/* A renamed thread stays in its lane. Without a number, only its id tells a thread apart. */
static uint64_t lane_key(const struct thread_record *thread)
{
    return (uint64_t)thread->pid << 32 | thread->tid;
}

static uint32_t lane_tag(const struct thread_record *thread)
{
    return thread->tid == 0 ? thread->id : 0;
}

static void list_lanes(struct builder *builder, const struct activity *of_thread, size_t count)
{
    struct timeline *timeline = builder->timeline;
    struct map numbers = {0};
    for (thread_id id = 0; id < count; id++) {
        const struct thread_record *thread = profile_thread(builder->selector.profile, id);
        if ((of_thread[id].user | of_thread[id].kernel | of_thread[id].waiting) == 0)
            continue;
        size_t at = map_index(&numbers, lane_key(thread), lane_tag(thread), timeline->lanes.count);
        VEC_EXTEND(&timeline->lanes, at + 1);
        timeline->lanes.items[at].thread = *thread;
        add_activity(&timeline->lanes.items[at].sum, &of_thread[id]);
    }
    order_lanes(timeline);
    for (uint32_t i = 0; i < timeline->lanes.count; i++) {
        const struct thread_record *thread = &timeline->lanes.items[i].thread;
        map_put(&numbers, lane_key(thread), lane_tag(thread), MIN(i + 1, MOST_LANES));
    }
    const struct cell_table *table = &builder->selector.profile->detail.cells;
    for (cell_id id = 0; id < table->cells.count; id++) {
        const struct thread_record *thread =
            profile_thread(builder->selector.profile, table->cells.items[id].thread);
        builder->roles[id].lane =
            (map_get(&numbers, lane_key(thread), lane_tag(thread)) - 1) & 0x3fff;
    }
    map_free(&numbers);
}

static struct activity *new_buckets(struct timeline *timeline)
{
    size_t size = timeline->bucket_count * sizeof(struct activity);
    return memset(arena_alloc(&timeline->storage, size), 0, size);
}

static void equip_lanes(struct timeline *timeline)
{
    for (; timeline->lanes.count > MOST_LANES; timeline->lanes.count--) {
        struct lane *rest = &timeline->lanes.items[MOST_LANES - 1];
        rest->thread =
            (struct thread_record){.name = MARKER_OTHER, .process = MARKER_OTHER, .command = ""};
        add_activity(&rest->sum, &VEC_LAST(&timeline->lanes).sum);
    }
    VEC_EACH (lane, &timeline->lanes) {
        lane->thread.name = arena_strdup(&timeline->storage, lane->thread.name);
        lane->thread.process = arena_strdup(&timeline->storage, lane->thread.process);
        lane->thread.command = arena_strdup(&timeline->storage, lane->thread.command);
        lane->buckets = new_buckets(timeline);
    }
}

/* The last bucket whose start, as timeline_bucket_start() rounds it, is not after `time`. */
static size_t bucket_at(struct builder *builder, uint64_t time)
{
    size_t count = builder->timeline->bucket_count;
    uint64_t offset = time > builder->start ? time - builder->start : 0;
    if (offset >= builder->last_bounds.from && offset < builder->last_bounds.to)
        return builder->last_bucket;
    if (offset >= builder->length)
        return count - 1;
    size_t bucket = weight_share(offset, count, builder->length);
    while (bucket + 1 < count && weight_share(builder->length, bucket + 1, count) <= offset)
        bucket++;
    builder->last_bounds =
        (struct bounds){offset, weight_share(builder->length, bucket + 1, count)};
    return builder->last_bucket = bucket;
}

static void place_sample(struct builder *builder, const struct logged_sample *sample)
{
    struct timeline *timeline = builder->timeline;
    struct bounds bounds = builder->selector.bounds;
    uint64_t left = sample_within(sample, bounds).weight;
    if (left == 0)
        return;
    struct cell_role role = builder->roles[sample->cell];
    uint64_t time = sample->is_interval ? MIN(sample->time, bounds.to) - left : sample->time;
    for (size_t bucket = bucket_at(builder, time); left > 0; bucket++) {
        uint64_t weight = left;
        if (sample->is_interval && bucket + 1 < timeline->bucket_count) {
            uint64_t end =
                builder->selector.profile->origin + timeline_bucket_start(timeline, bucket + 1);
            weight = MIN(left, end - time);
        }
        record(&timeline->all.buckets[bucket], role.doing, weight);
        if (timeline->lanes.count > 0)
            record(&timeline->lanes.items[role.lane].buckets[bucket], role.doing, weight);
        time += weight;
        left -= weight;
    }
}

static void fill_buckets(struct builder *builder)
{
    VEC_EACH (chunk, &builder->selector.profile->detail.log.chunks) {
        if (!chunk_touches(chunk, builder->selector.bounds))
            continue;
        for (struct log_reader reader = log_read(chunk); log_next(&reader);) {
            if (builder->roles[reader.sample.cell].doing != NOT_SHOWN)
                place_sample(builder, &reader.sample);
        }
    }
}

static void start(struct builder *builder, struct profile *profile, size_t bucket_count)
{
    struct timeline *timeline = builder->timeline;
    const struct sample_selector *selector = &builder->selector;
    enum event_kind kind = profile_event(profile, selector->event)->kind;
    builder->running =
        kind == EVENT_OTHER || kind == EVENT_CPU ? selector->event : profile->first_cpu;
    builder->waiting = kind == EVENT_WAIT    ? selector->event
                       : kind == EVENT_OTHER ? 0
                                             : profile->first_wait;
    builder->start = profile->origin + selector->range.from;
    builder->length = selector->range.to - selector->range.from;
    timeline_free(timeline);
    timeline->event =
        *profile_event(profile, builder->running ? builder->running : selector->event);
    timeline->range = selector->range;
    timeline->bucket_count = builder->length > 0 ? bucket_count : 0;
    timeline->bucket_span = MAX(builder->length / MAX(bucket_count, 1), 1);
    timeline->has_waits = builder->waiting != 0;
    timeline->all.thread = *profile_thread(profile, 0);
    timeline->all.buckets = new_buckets(timeline);
}

static void build(struct timeline *timeline, struct profile *profile, const struct query *query,
                  size_t bucket_count, bool with_lanes)
{
    struct builder builder = {timeline};
    selector_aim(&builder.selector, profile, query, BY_FUNCTION);
    if (builder.selector.is_balance) {
        /* A balance has no moments; what was added to it has. */
        struct query added = *query;
        added.event = profile_event(profile, builder.selector.parts[0])->name;
        selector_aim(&builder.selector, profile, &added, BY_FUNCTION);
    }
    selector_select(&builder.selector);
    start(&builder, profile, bucket_count);
    size_t thread_count = profile->detail.threads.threads.count + 1;
    struct activity *of_thread = xcalloc(thread_count, sizeof *of_thread);
    classify_cells(&builder, of_thread);
    if (with_lanes)
        list_lanes(&builder, of_thread, thread_count);
    equip_lanes(timeline);
    if (timeline->bucket_count > 0)
        fill_buckets(&builder);
    free(of_thread);
    free(builder.roles);
    selector_free(&builder.selector);
}

void timeline_build(struct timeline *timeline, struct profile *profile, const struct query *query,
                    size_t bucket_count)
{
    build(timeline, profile, query, bucket_count, true);
}

void timeline_build_sum(struct timeline *timeline, struct profile *profile,
                        const struct query *query, size_t bucket_count)
{
    build(timeline, profile, query, bucket_count, false);
}

uint64_t timeline_bucket_start(const struct timeline *timeline, size_t bucket)
{
    return timeline->range.from +
           weight_share(timeline->range.to - timeline->range.from, bucket, timeline->bucket_count);
}

void timeline_free(struct timeline *timeline)
{
    VEC_FREE(&timeline->lanes);
    arena_free(&timeline->storage);
    *timeline = (struct timeline){0};
}
