/* speedscope files, sampled and evented. The profiles of one unit are the threads of one event. */
#include "base/text.h"
#include "format/format.h"
#include "format/io/json_reader.h"
#include "format/json/speedscope_file.h"
#include "format/reading.h"
#include "format/writers.h"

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
    return shared->module ? emit_module_path(emitter, kind, shared->module) : 0;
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
