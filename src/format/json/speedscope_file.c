#include "format/json/speedscope_file.h"

#include "format/io/json_reader.h"
#include "format/reading.h"

enum role {
    SHARED = JSON_ROLE_FIRST,
    FRAMES,
    FRAME,
    PROFILES,
    PROFILE,
    SAMPLES,
    SAMPLE,
    WEIGHTS,
    EVENTS,
    EVENT,
};

static const struct json_rule rules[] = {
    {SAMPLES, NULL, SAMPLE},       {EVENTS, NULL, EVENT},
    {FRAMES, NULL, FRAME},         {JSON_ROLE_TOP, "shared", SHARED},
    {SHARED, "frames", FRAMES},    {JSON_ROLE_TOP, "profiles", PROFILES},
    {PROFILES, NULL, PROFILE},     {PROFILE, "samples", SAMPLES},
    {PROFILE, "weights", WEIGHTS}, {PROFILE, "events", EVENTS},
};

/* Moments may be negative and only their differences matter, so they count from here. */
static const struct decimal moment_zero = {.whole = (uint64_t)1 << 63};

struct frame_event {
    char type; /* 'O' opens a frame and 'C' closes it */
    bool has_frame;
    bool has_moment;
    uint32_t frame;
    struct decimal moment;
};

struct loader {
    struct json_handler handler;
    struct speedscope_file *file;
    struct map node_ids;
    uint32_t stack; /* of the sample at hand, or the frames that are open */
    struct frame_event event;
    struct decimal now;
    struct decimal end;      /* of the profile at hand */
    size_t finished_entries; /* the stacks and weights of the profiles before it */
    bool has_step_back;
};

bool speedscope_fail(struct error *error, const char *how)
{
    return FAIL(error, "the speedscope file is not valid: %s; export it again", how);
}

static bool push_frame(struct loader *loader, uint32_t frame, struct error *error)
{
    struct speedscope_file *file = loader->file;
    uint32_t id = map_get(&loader->node_ids, loader->stack, frame);
    if (id == 0) {
        uint32_t depth = loader->stack ? file->nodes.items[loader->stack - 1].depth + 1 : 1;
        if (!reading_check_depth(depth, error))
            return false;
        VEC_PUSH(&file->nodes, (struct speedscope_node){loader->stack, frame, depth});
        id = (uint32_t)file->nodes.count;
        map_put(&loader->node_ids, loader->stack, frame, id);
    }
    loader->stack = id;
    return true;
}

static bool parse_moment(struct span text, struct decimal *moment)
{
    bool negative = span_drop_prefix(&text, "-");
    if (!decimal_parse(text, 0, moment))
        return false;
    if (negative)
        *moment = decimal_subtract(moment_zero, *moment);
    return negative || decimal_add(moment, moment_zero);
}

/* Charges the time up to `moment` to the frames that are open. Time never runs backwards. */
static void advance(struct loader *loader, struct decimal moment)
{
    struct decimal passed = decimal_subtract(moment, loader->now);
    if (passed.whole == 0 && passed.billionths == 0)
        return;
    loader->now = moment;
    if (loader->stack == 0)
        return;
    struct speedscope_profile *profile = &VEC_LAST(&loader->file->profiles);
    VEC_PUSH(&profile->stacks, loader->stack);
    VEC_PUSH(&profile->weights, passed);
}

static bool apply_event(struct loader *loader, struct error *error)
{
    struct frame_event event = loader->event;
    if (!event.has_frame || !event.has_moment || (event.type != 'O' && event.type != 'C'))
        return speedscope_fail(error, "an event lacks its type, frame or time");
    struct decimal back = decimal_subtract(loader->now, event.moment);
    loader->has_step_back |= back.whole > 0 || back.billionths > 0;
    advance(loader, event.moment);
    if (event.type == 'O')
        return push_frame(loader, event.frame, error);
    if (loader->stack == 0 || loader->file->nodes.items[loader->stack - 1].frame != event.frame)
        return speedscope_fail(error, "an event closes a frame that is not the last one opened");
    loader->stack = loader->file->nodes.items[loader->stack - 1].parent;
    return true;
}

static bool on_enter(struct json_handler *handler, int role, struct error *error)
{
    struct loader *loader = CONTAINER_OF(handler, struct loader, handler);
    if (role == FRAME) {
        VEC_PUSH(&loader->file->frames, (struct speedscope_frame){0});
    } else if (role == PROFILE) {
        VEC_PUSH(&loader->file->profiles, (struct speedscope_profile){0});
        loader->now = loader->end = (struct decimal){0};
        loader->stack = 0;
    } else if (role == EVENT) {
        VEC_LAST(&loader->file->profiles).is_evented = true;
        loader->event = (struct frame_event){0};
    }
    return reading_check_entries(loader->file->frames.count + loader->file->profiles.count,
                                 "frames and profiles", error);
}

static size_t entries_of(const struct speedscope_profile *profile)
{
    return profile->stacks.count + profile->weights.count;
}

static bool on_leave(struct json_handler *handler, int role, struct error *error)
{
    struct loader *loader = CONTAINER_OF(handler, struct loader, handler);
    if (role == SAMPLE) {
        struct speedscope_profile *profile = &VEC_LAST(&loader->file->profiles);
        VEC_PUSH(&profile->stacks, loader->stack);
        loader->stack = 0;
    } else if (role == PROFILE) {
        advance(loader, loader->end); /* for frames that were left open */
        loader->finished_entries += entries_of(&VEC_LAST(&loader->file->profiles));
    }
    return role != EVENT || apply_event(loader, error);
}

static void read_event_field(struct frame_event *event, const struct json_value *value)
{
    if (span_is(value->key, "type") && value->text.size == 1)
        event->type = value->text.at[0];
    else if (span_is(value->key, "frame"))
        event->has_frame = json_to_index(value, UINT32_MAX, &event->frame);
    else if (span_is(value->key, "at"))
        event->has_moment = parse_moment(value->text, &event->moment);
}

static bool read_weight(struct speedscope_profile *profile, struct span text, struct error *error)
{
    struct decimal weight;
    if (!decimal_parse(text, 0, &weight))
        return speedscope_fail(error, "a weight is negative, too large or not a number");
    VEC_PUSH(&profile->weights, weight);
    return true;
}

static bool read_frame_field(struct speedscope_file *file, const struct json_value *value,
                             struct error *error)
{
    struct speedscope_frame *shared = &VEC_LAST(&file->frames);
    if (span_is(value->key, "name"))
        return json_to_name(value, &file->texts, &shared->frame.name, error);
    if (span_is(value->key, "file"))
        return json_to_name(value, &file->texts, &shared->frame.file, error);
    if (span_is(value->key, "module"))
        return json_to_name(value, &file->texts, &shared->module, error);
    if (span_is(value->key, "line"))
        json_to_index(value, UINT32_MAX, &shared->frame.line);
    if (span_is(value->text, "true"))
        shared->frame.flags |= (span_is(value->key, "kernel") ? FRAME_KERNEL : 0U) |
                               (span_is(value->key, "inlined") ? FRAME_INLINED : 0U) |
                               (span_is(value->key, "jit") ? FRAME_JIT : 0U);
    return true;
}

static bool read_profile_field(struct loader *loader, const struct json_value *value,
                               struct error *error)
{
    struct intern *texts = &loader->file->texts;
    struct speedscope_profile *profile = &VEC_LAST(&loader->file->profiles);
    if (span_is(value->key, "name"))
        return json_to_name(value, texts, &profile->name, error);
    if (span_is(value->key, "unit"))
        return json_to_name(value, texts, &profile->unit, error);
    if (span_is(value->key, "thread"))
        return json_to_name(value, texts, &profile->thread.name, error);
    if (span_is(value->key, "pid"))
        json_to_index(value, UINT32_MAX, &profile->thread.pid);
    else if (span_is(value->key, "tid"))
        json_to_index(value, UINT32_MAX, &profile->thread.tid);
    else if (span_is(value->key, "endValue") && !parse_moment(value->text, &loader->end))
        loader->end = (struct decimal){0};
    return true;
}

static bool read_top_field(struct speedscope_file *file, const struct json_value *value,
                           struct error *error)
{
    if (span_is(value->key, "name"))
        return json_to_name(value, &file->texts, &file->name, error);
    if (span_is(value->key, "exporter"))
        return json_to_name(value, &file->texts, &file->exporter, error);
    if (span_is(value->key, "activeProfileIndex"))
        json_to_index(value, UINT32_MAX, &file->active_profile);
    return true;
}

static bool on_value(struct json_handler *handler, const struct json_value *value,
                     struct error *error)
{
    struct loader *loader = CONTAINER_OF(handler, struct loader, handler);
    uint32_t frame;
    switch (value->parent) {
    case SAMPLE:
        if (!json_to_index(value, UINT32_MAX, &frame))
            return speedscope_fail(error, "a sample holds something other than frame numbers");
        return push_frame(loader, frame, error);
    case WEIGHTS:
        return read_weight(&VEC_LAST(&loader->file->profiles), value->text, error);
    case EVENT:
        read_event_field(&loader->event, value);
        return true;
    case FRAME:
        return read_frame_field(loader->file, value, error);
    case PROFILE:
        return read_profile_field(loader, value, error);
    case JSON_ROLE_TOP:
        return read_top_field(loader->file, value, error);
    default:
        return true;
    }
}

static size_t bytes_held(const struct json_handler *handler)
{
    const struct loader *loader = CONTAINER_OF(handler, struct loader, handler);
    const struct speedscope_file *file = loader->file;
    size_t entries = loader->finished_entries +
                     (file->profiles.count > 0 ? entries_of(&VEC_LAST(&file->profiles)) : 0);
    return entries * sizeof(struct decimal) + file->nodes.count * sizeof *file->nodes.items +
           file->profiles.count * sizeof *file->profiles.items + map_bytes(&loader->node_ids) +
           intern_bytes(&file->texts);
}

bool speedscope_file_load(struct speedscope_file *file, struct input *input,
                          struct emitter *emitter, struct error *error)
{
    struct loader loader = {
        .handler = {rules, COUNT_OF(rules), on_enter, on_leave, on_value, bytes_held},
        .file = file};
    bool done = json_read(input, &loader.handler, emitter, error);
    if (done && file->profiles.count == 0)
        done = speedscope_fail(error, "it has no profiles");
    if (loader.has_step_back)
        emit_notice(emitter, NOTICE_WARNING, "events out of order",
                    "some events are earlier than the one before, and were moved up to it; "
                    "check what wrote the file");
    map_free(&loader.node_ids);
    return done;
}

void speedscope_file_free(struct speedscope_file *file)
{
    VEC_EACH (profile, &file->profiles) {
        VEC_FREE(&profile->stacks);
        VEC_FREE(&profile->weights);
    }
    VEC_FREE(&file->profiles);
    VEC_FREE(&file->frames);
    VEC_FREE(&file->nodes);
    intern_free(&file->texts);
}
