/* speedscope files, sampled and evented. The profiles of one unit are the threads of one event. */
#include "base/text.h"
#include "format/format.h"
#include "format/io/decimal.h"
#include "format/io/input.h"
#include "format/json/json_reader.h"
#include "format/reading.h"
#include "format/writers.h"
#include "stream/emitter.h"

/* A speedscope file in memory. Its keys come in any order, so it is read whole first. */

/* The module and the flags come from keys of ours, like a profile's thread. */
struct speedscope_frame {
    struct frame frame;
    const char *module;
};

/* A stack. Its id is its position plus one, and 0 is the empty stack. */
struct speedscope_node {
    uint32_t parent;
    uint32_t frame; /* not yet checked against the frames */
    uint32_t depth;
};

/* An evented profile is held as a sampled one: each stack, with how long it was open. */
struct speedscope_profile {
    const char *name; /* NULL if not given, like the unit */
    const char *unit;
    struct thread_record thread;
    bool is_evented;
    VEC(uint32_t) stacks;
    VEC(struct decimal) weights;
};

/* Starts zeroed. */
struct speedscope_file {
    const char *name;
    const char *exporter;
    uint32_t active_profile;
    VEC(struct speedscope_frame) frames;
    VEC(struct speedscope_node) nodes; /* parents first */
    VEC(struct speedscope_profile) profiles;
    struct intern texts;
};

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
    struct map closed_early; /* by frame: how often, in this instant */
};

/* Says that the file breaks the format in the way described, and returns false. */
static bool speedscope_fail(struct error *error, const char *how)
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

/*
 * dotnet-trace closes a caller before its callee within one instant. The callees close with it, and
 * their own events must follow before time goes on.
 */
static bool close_frame(struct loader *loader, uint32_t frame)
{
    struct map *early = &loader->closed_early;
    uint32_t owed = map_get(early, frame, 0);
    if (owed > 1)
        map_put(early, frame, 0, owed - 1);
    else if (owed == 1)
        map_remove(early, frame, 0);
    while (owed == 0 && loader->stack != 0) {
        struct speedscope_node top = loader->file->nodes.items[loader->stack - 1];
        loader->stack = top.parent;
        if (top.frame == frame)
            return true;
        map_put(early, top.frame, 0, map_get(early, top.frame, 0) + 1);
    }
    return owed > 0;
}

static bool fail_close_order(struct error *error)
{
    return speedscope_fail(error, "an event closes a frame that is not the last one opened");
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
    struct decimal ahead = decimal_subtract(event.moment, loader->now);
    if (loader->closed_early.count > 0 && (ahead.whole > 0 || ahead.billionths > 0))
        return fail_close_order(error);
    advance(loader, event.moment);
    if (event.type == 'O')
        return push_frame(loader, event.frame, error);
    return close_frame(loader, event.frame) || fail_close_order(error);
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
        if (loader->closed_early.count > 0)
            return fail_close_order(error);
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

/* Reads a file. The emitter gets only notices. */
static bool speedscope_file_load(struct speedscope_file *file, struct input *input,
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
    map_free(&loader.closed_early);
    return done;
}

/* Releases what a file holds. */
static void speedscope_file_free(struct speedscope_file *file)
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

/* An event while the profiles that share it are surveyed. */
struct unit_event {
    struct event_record event;
    struct decimal total;
};

struct speedscope_reader {
    struct speedscope_file file;
    struct emitter *emitter;
    struct error *error;
    struct intern event_names; /* an event's id is that of its name */
    VEC(struct unit_event) events;
    VEC(stack_id) stacks;   /* by node id */
    location_id *locations; /* by frame, once needed */
};

static enum likelihood speedscope_detect(struct cursor head)
{
    /* Either half of the file may fill the head. Many files of settings have "profiles" too. */
    bool has_values = json_head_has_key(head, "samples") || json_head_has_key(head, "weights") ||
                      (json_head_has_key(head, "events") && json_head_has_key(head, "frame"));
    bool is_ours = (json_head_has_key(head, "profiles") && has_values) ||
                   (json_head_has_key(head, "shared") && json_head_has_key(head, "frames"));
    return is_ours ? LIKELY_YES : LIKELY_NOT;
}

static struct event_record describe_unit(const char *unit)
{
    int shift;
    if (!unit || !*unit || text_equal(unit, "none"))
        return (struct event_record){.name = "count", .unit = UNIT_COUNT};
    if (unit_is_time(span_of(unit), &shift))
        return (struct event_record){.name = "time", .unit = UNIT_NANOSECONDS};
    return (struct event_record){.name = unit,
                                 .unit = text_equal(unit, UNIT_BYTES) ? UNIT_BYTES : UNIT_COUNT};
}

static struct unit_event *event_of(struct speedscope_reader *reader,
                                   const struct speedscope_profile *profile)
{
    struct unit_event fresh = {.event = describe_unit(profile->unit)};
    fresh.event.flags = EVENT_HAS_COUNTS;
    uint32_t id = intern_add(&reader->event_names, fresh.event.name, strlen(fresh.event.name));
    if (id > reader->events.count)
        VEC_PUSH(&reader->events, fresh);
    return &reader->events.items[id - 1];
}

/* Rounds running sums rather than each time, so that thirds of a second still add up. */
static bool convert_to_nanoseconds(struct speedscope_profile *profile, unsigned shift)
{
    struct decimal sum = {0};
    uint64_t converted = 0;
    VEC_EACH (weight, &profile->weights) {
        if (!decimal_add(&sum, *weight) || sum.whole >= UINT64_MAX / power_of_ten(shift))
            return false;
        *weight = (struct decimal){.whole = decimal_scaled(sum, shift) - converted};
        converted += weight->whole;
    }
    return true;
}

static bool survey_profile(struct speedscope_reader *reader, struct speedscope_profile *profile)
{
    if (profile->weights.count != profile->stacks.count)
        return speedscope_fail(reader->error, "the samples and the weights differ in number");
    int shift;
    if (profile->unit && unit_is_time(span_of(profile->unit), &shift) &&
        !convert_to_nanoseconds(profile, (unsigned)shift))
        return reading_fail_overflow(reader->error);
    struct unit_event *shared = event_of(reader, profile);
    VEC_EACH (weight, &profile->weights) {
        if (!decimal_add(&shared->total, *weight))
            return reading_fail_overflow(reader->error);
        shared->event.decimals = MAX(shared->event.decimals, decimal_places(*weight));
    }
    if (profile->is_evented)
        shared->event.flags &= ~(uint32_t)EVENT_HAS_COUNTS;
    return reading_check_events(reader->events.count, reader->error);
}

static bool define_events(struct speedscope_reader *reader)
{
    const struct speedscope_profile *shown = NULL;
    VEC_EACH (profile, &reader->file.profiles) {
        if (!survey_profile(reader, profile))
            return false;
        bool is_active = profile - reader->file.profiles.items == reader->file.active_profile;
        if (profile->stacks.count > 0 && (!shown || is_active))
            shown = profile;
    }
    if (shown)
        event_of(reader, shown)->event.flags |= EVENT_IS_DEFAULT;
    VEC_EACH (shared, &reader->events) {
        shared->event.decimals = decimal_places_that_fit(shared->total, shared->event.decimals);
        shared->event.id = emit_event(reader->emitter, shared->event);
    }
    return true;
}

static bool is_inlined(const struct speedscope_file *file, const struct speedscope_node *node)
{
    return node->parent != 0 && (file->frames.items[node->frame].frame.flags & FRAME_INLINED);
}

static module_id module_of(struct emitter *emitter, const struct speedscope_frame *shared)
{
    enum module_kind kind = shared->frame.flags & FRAME_KERNEL ? MODULE_KERNEL : MODULE_FILE;
    /* A script's module is its file, of which our own key has only the end. */
    const char *file = shared->frame.file;
    bool is_script = file && (!shared->module || text_ends_with(file, shared->module));
    const char *path = is_script ? file : shared->module;
    return path && *path ? emit_module_path(emitter, kind, path) : 0;
}

/* An inlined frame shares a location with its caller, so its stack is a sibling of the caller's. */
static stack_id define_stack(struct speedscope_reader *reader, const struct speedscope_node *node)
{
    const struct speedscope_file *file = &reader->file;
    struct frame frames[LIMIT_INLINE_DEPTH];
    uint32_t first = LIMIT_INLINE_DEPTH;
    for (;; node = &file->nodes.items[node->parent - 1]) {
        struct frame *frame = &frames[--first];
        *frame = file->frames.items[node->frame].frame;
        frame->name = frame->name && *frame->name ? frame->name : "[unknown]";
        frame->flags |= reading_name_flags(span_of(frame->name));
        if (first == 0 || !is_inlined(file, node))
            break;
    }
    struct frame_list list = {frames + first, LIMIT_INLINE_DEPTH - first};
    location_id *known = &reader->locations[node->frame];
    location_id location = list.count == 1 ? *known : 0;
    if (location == 0)
        location = emit_named(
            reader->emitter, module_of(reader->emitter, &file->frames.items[node->frame]), 0, list);
    *known = list.count == 1 ? location : *known;
    return emit_stack(reader->emitter, reader->stacks.items[node->parent], location);
}

static bool define_stacks(struct speedscope_reader *reader)
{
    reader->locations = xcalloc(reader->file.frames.count, sizeof *reader->locations);
    VEC_PUSH(&reader->stacks, 0);
    VEC_EACH (node, &reader->file.nodes) {
        if (node->frame >= reader->file.frames.count)
            return speedscope_fail(reader->error, "a profile refers to a frame that is missing");
        stack_id stack = define_stack(reader, node);
        VEC_PUSH(&reader->stacks, stack);
    }
    return true;
}

static void emit_profile(struct speedscope_reader *reader, const struct speedscope_profile *profile)
{
    const struct event_record *event = &event_of(reader, profile)->event;
    struct sample_record sample = {.event = event->id};
    sample.count = (event->flags & EVENT_HAS_COUNTS) != 0;
    struct thread_record thread = profile->thread;
    thread.name = thread.name ? thread.name : profile->name;
    if (profile->stacks.count > 0 && (thread.tid != 0 || (thread.name && *thread.name)))
        sample.thread = emit_thread(reader->emitter, thread);
    for (size_t i = 0; i < profile->stacks.count && !reader->emitter->refused; i++) {
        sample.stack = reader->stacks.items[profile->stacks.items[i]];
        sample.weight = decimal_scaled(profile->weights.items[i], event->decimals);
        emit_sample(reader->emitter, sample);
    }
}

static bool speedscope_read(struct input *input, const struct read_options *options,
                            struct emitter *emitter, struct error *error)
{
    (void)options;
    struct speedscope_reader reader = {.emitter = emitter, .error = error};
    bool done = speedscope_file_load(&reader.file, input, emitter, error) &&
                define_events(&reader) && define_stacks(&reader);
    for (size_t i = 0; done && i < reader.file.profiles.count; i++)
        emit_profile(&reader, &reader.file.profiles.items[i]);
    if (reader.file.name)
        emit_meta(emitter, META_TARGET, "%s", reader.file.name);
    if (reader.file.exporter)
        emit_meta(emitter, META_RECORDER, "%s", reader.file.exporter);
    speedscope_file_free(&reader.file);
    intern_free(&reader.event_names);
    VEC_FREE(&reader.events);
    VEC_FREE(&reader.stacks);
    free(reader.locations);
    return done;
}

const struct format speedscope_format = {
    .name = "speedscope",
    .description = "speedscope",
    .extension = ".speedscope.json",
    .detect = speedscope_detect,
    .read = speedscope_read,
    .write = speedscope_write,
};
