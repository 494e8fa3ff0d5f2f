/* One sampled profile per thread. Keys that speedscope ignores keep modules and kinds of frame. */
#include "base/text.h"
#include "format/io/json_writer.h"
#include "format/measure.h"
#include "format/writers.h"

#include <inttypes.h>

enum {
    /* Beyond this many frames in all, a browser is better served by sums than by time order. */
    MOST_ORDERED_FRAMES = 10 * 1000 * 1000,
    KIND_FLAGS = FRAME_KERNEL | FRAME_INLINED | FRAME_JIT,
};

struct shared_frame {
    function_id function;
    uint32_t flags;
};

struct stack_place {
    size_t start; /* in `stack_frames` */
    size_t depth;
};

struct entry {
    stack_id stack;
    uint64_t weight;
};

struct lane {
    thread_id thread;
    uint64_t weight;
    VEC(struct entry) entries;
};

struct collection {
    struct profile *profile;
    struct measure measure;
    struct map frame_ids; /* (function, flags) to an index of `frames`, plus one */
    VEC(struct shared_frame) frames;
    VEC(uint32_t) stack_frames;
    VEC(struct stack_place) stacks; /* by stack id */
    struct map lane_ids;            /* thread to an index of `lanes`, plus one */
    VEC(struct lane) lanes;
};

static bool spend_frames(void *context, const struct visible_sample *sample)
{
    uint64_t *spent = context;
    *spent += sample->depth + 1;
    return *spent <= MOST_ORDERED_FRAMES;
}

static uint32_t frame_index(struct collection *all, const struct visible_frame *frame)
{
    struct shared_frame shared = {frame->function, frame->flags & KIND_FLAGS};
    uint32_t id = map_get(&all->frame_ids, shared.function, shared.flags);
    if (id == 0) {
        VEC_PUSH(&all->frames, shared);
        id = (uint32_t)all->frames.count;
        map_put(&all->frame_ids, shared.function, shared.flags, id);
    }
    return id - 1;
}

static struct lane *lane_of(struct collection *all, thread_id thread)
{
    uint32_t id = map_get(&all->lane_ids, thread, 0);
    if (id == 0) {
        VEC_PUSH(&all->lanes, (struct lane){.thread = thread});
        id = (uint32_t)all->lanes.count;
        map_put(&all->lane_ids, thread, 0, id);
    }
    return &all->lanes.items[id - 1];
}

static bool collect_sample(void *context, const struct visible_sample *visible)
{
    struct collection *all = context;
    const struct sample_record *sample = &visible->sample;
    struct entry entry = {sample->stack, measure_of(&all->measure, sample->weight, sample->count)};
    if (entry.weight == 0)
        return true;
    VEC_EXTEND(&all->stacks, (size_t)sample->stack + 1);
    if (all->stacks.items[sample->stack].depth == 0) {
        all->stacks.items[sample->stack] =
            (struct stack_place){all->stack_frames.count, visible->depth};
        for (size_t i = 0; i < visible->depth; i++)
            VEC_PUSH(&all->stack_frames, frame_index(all, &visible->frames[i]));
    }
    struct lane *lane = lane_of(all, sample->thread);
    lane->weight += entry.weight;
    VEC_PUSH(&lane->entries, entry);
    return true;
}

static void write_frame(struct json_writer *json, const struct profile *profile,
                        const struct shared_frame *frame)
{
    const struct function *function = profile_function(profile, frame->function);
    json_open_object(json, NULL);
    json_put_string(json, "name", function->name);
    if (*function->file)
        json_put_string(json, "file", function->file);
    if (*function->module)
        json_put_string(json, "module", function->module);
    if (frame->flags & FRAME_KERNEL)
        json_put_bool(json, "kernel", true);
    if (frame->flags & FRAME_INLINED)
        json_put_bool(json, "inlined", true);
    if (frame->flags & FRAME_JIT)
        json_put_bool(json, "jit", true);
    json_close_object(json);
}

static void write_thread(struct json_writer *json, const struct collection *all, thread_id id)
{
    const struct thread_record *thread = profile_thread(all->profile, id);
    const char *name = *thread->name ? thread->name : all->measure.event.name;
    char *title = thread->tid ? xasprintf("%s (%" PRIu32 ")", name, thread->tid) : xstrdup(name);
    json_put_string(json, "name", title);
    json_put_string(json, "thread", thread->name);
    json_put_u64(json, "pid", thread->pid);
    json_put_u64(json, "tid", thread->tid);
    free(title);
}

static void write_lane(struct json_writer *json, const struct collection *all,
                       const struct lane *lane)
{
    const struct event_record *scale = &all->measure.scale;
    bool has_unit =
        text_equal(scale->unit, UNIT_NANOSECONDS) || text_equal(scale->unit, UNIT_BYTES);
    json_open_object(json, NULL);
    json_put_string(json, "type", "sampled");
    write_thread(json, all, lane->thread);
    json_put_string(json, "unit", has_unit ? scale->unit : "none");
    json_put_u64(json, "startValue", 0);
    json_put_decimal(json, "endValue", lane->weight, scale->decimals);
    json_open_array(json, "samples");
    VEC_EACH (entry, &lane->entries) {
        struct stack_place place = all->stacks.items[entry->stack];
        json_open_array(json, NULL);
        for (size_t i = 0; i < place.depth; i++)
            json_put_u64(json, NULL, all->stack_frames.items[place.start + i]);
        json_close_array(json);
    }
    json_close_array(json);
    json_open_array(json, "weights");
    VEC_EACH (entry, &lane->entries)
        json_put_decimal(json, NULL, entry->weight, scale->decimals);
    json_close_array(json);
    json_close_object(json);
}

static void write_document(struct json_writer *json, const struct collection *all,
                           const char *title)
{
    json_open_object(json, NULL);
    json_put_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_put_string(json, "exporter", PACKAGE_NAME "@" PACKAGE_VERSION);
    if (*title)
        json_put_string(json, "name", title);
    json_put_u64(json, "activeProfileIndex", 0);
    json_open_object(json, "shared");
    json_open_array(json, "frames");
    VEC_EACH (frame, &all->frames)
        write_frame(json, all->profile, frame);
    json_close_array(json);
    json_close_object(json);
    json_open_array(json, "profiles");
    VEC_EACH (lane, &all->lanes)
        write_lane(json, all, lane);
    json_close_array(json);
    json_close_object(json);
}

static int compare_lanes(const void *first, const void *second)
{
    const struct lane *a = first;
    const struct lane *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->thread, b->thread);
}

static void collection_free(struct collection *all)
{
    VEC_EACH (lane, &all->lanes)
        VEC_FREE(&lane->entries);
    VEC_FREE(&all->lanes);
    map_free(&all->lane_ids);
    VEC_FREE(&all->stacks);
    VEC_FREE(&all->stack_frames);
    VEC_FREE(&all->frames);
    map_free(&all->frame_ids);
}

bool speedscope_write(const struct export_request *request, FILE *out, struct error *error)
{
    struct collection all = {.profile = request->profile};
    if (!measure_choose(&all.measure, all.profile, &request->query, request->weigh_by_samples,
                        error))
        return false;
    struct json_writer *json = json_writer_new(out, false, error);
    if (!json)
        return false;
    if (profile_each_sample(all.profile, &request->query, spend_frames, &(uint64_t){0}))
        profile_each_sample(all.profile, &request->query, collect_sample, &all);
    else
        measure_each_stack(all.profile, &request->query, collect_sample, &all);
    if (all.lanes.count == 0)
        lane_of(&all, 0); /* speedscope opens no file without a profile */
    VEC_SORT(&all.lanes, compare_lanes);
    char *target = privacy_fact(all.profile, META_TARGET, request->disclosure);
    write_document(json, &all, request->title ? request->title : target);
    free(target);
    json_writer_finish(json);
    collection_free(&all);
    return true;
}
