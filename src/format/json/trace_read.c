/* Chrome trace events: spans, the names of their threads, and the CPU samples of DevTools. */
#include "base/text.h"
#include "format/format.h"
#include "format/json/json_reader.h"
#include "format/json/trace_spans.h"
#include "format/json/trace_write.h"
#include "format/json/v8_profile.h"
#include "format/reading.h"

enum {
    ROLE_EVENTS = V8_ROLE_END,
    ROLE_EVENT,
    ROLE_ARGUMENTS,
    ROLE_DATA,
};

static const struct json_rule rules[] = {
    {JSON_ROLE_TOP, "traceEvents", ROLE_EVENTS},
    {JSON_ROLE_TOP, NULL, ROLE_EVENT},
    {ROLE_EVENTS, NULL, ROLE_EVENT},
    {ROLE_EVENT, "args", ROLE_ARGUMENTS},
    {ROLE_ARGUMENTS, "data", ROLE_DATA},
    {ROLE_DATA, "timeDeltas", V8_DELTAS},
    {ROLE_DATA, "cpuProfile", V8_PROFILE},
    V8_RULES(V8_PROFILE),
};

/* Its keys come in any order, so nothing is done until it ends. */
struct trace_event {
    char phase;
    uint32_t pid;
    uint32_t tid;
    bool has_tid;
    bool has_time;
    bool has_length;
    bool has_samples;
    bool is_summary; /* clang adds the totals of each kind of span, as spans */
    bool is_probed;
    int64_t time;
    int64_t length;
    int64_t profile_start;
    uint64_t id;
};

struct trace_loader {
    struct json_handler handler;
    struct trace_event event;
    struct buffer name;  /* of the event */
    struct buffer label; /* among its arguments */
    struct trace_spans spans;
    struct map track_of_thread;
    struct intern labels;
    struct map thread_labels; /* by pid and tid */
    struct map process_labels;
    struct v8_profile profile;
    struct map run_of_id;
    VEC(uint32_t) track_of_run;
    int64_t first;
    int64_t last;
};

static struct trace_loader *loader_of(const struct json_handler *handler)
{
    return CONTAINER_OF(handler, struct trace_loader, handler);
}

/* Some tracers name their threads instead of numbering them. */
static uint32_t number_of(const struct json_value *value)
{
    uint32_t number;
    return json_to_index(value, INT32_MAX, &number)
               ? number
               : (uint32_t)(hash_bytes(value->text.at, value->text.size) % INT32_MAX);
}

static bool read_event_field(struct trace_loader *loader, const struct json_value *value)
{
    struct trace_event *event = &loader->event;
    bool is_length = span_is(value->key, "dur");
    if (span_is(value->key, "ts"))
        return event->has_time = json_to_nanoseconds(value, &event->time);
    if (is_length || (span_is(value->key, "tdur") && !event->has_length))
        return (event->has_length = json_to_nanoseconds(value, &event->length)) || !is_length;
    if (span_is(value->key, "name"))
        span_copy(value->text, &loader->name);
    else if (span_is(value->key, "ph") && value->text.size == 1)
        event->phase = value->text.at[0];
    else if (span_is(value->key, "pid"))
        event->pid = number_of(value);
    else if (span_is(value->key, "tid"))
        event->tid = number_of(value);
    else if (span_is(value->key, "id"))
        event->id = hash_bytes(value->text.at, value->text.size);
    event->has_tid |= span_is(value->key, "tid");
    event->is_probed |= span_is(value->key, "cat") && span_is(value->text, "call");
    return true;
}

static bool on_value(struct json_handler *handler, const struct json_value *value,
                     struct error *error)
{
    struct trace_loader *loader = loader_of(handler);
    if (value->parent == ROLE_EVENT)
        return read_event_field(loader, value) || value->text.size == 0 ||
               FAIL(error,
                    "the trace is not valid: a time is too large or not a number; save it again");
    if (value->parent == ROLE_ARGUMENTS && span_is(value->key, "name") &&
        value->text.size <= LIMIT_NAME_BYTES)
        span_copy(value->text, &loader->label);
    else if (value->parent == ROLE_DATA && span_is(value->key, "startTime"))
        json_to_nanoseconds(value, &loader->event.profile_start);
    loader->event.is_summary |= value->parent == ROLE_ARGUMENTS && span_is(value->key, "avg ms");
    return value->parent == JSON_ROLE_TOP || v8_profile_value(&loader->profile, value, error);
}

static bool on_enter(struct json_handler *handler, int role, struct error *error)
{
    struct trace_loader *loader = loader_of(handler);
    if (role == ROLE_EVENT) {
        loader->event = (struct trace_event){0};
        loader->name.size = loader->label.size = 0;
    }
    loader->event.has_samples |= role == V8_PROFILE || role == V8_DELTAS;
    return v8_profile_enter(&loader->profile, role, error);
}

static uint32_t track_of(struct trace_loader *loader)
{
    const struct trace_event *event = &loader->event;
    struct trace_spans *spans = &loader->spans;
    size_t at = map_index(&loader->track_of_thread, event->pid, event->tid, spans->tracks.count);
    bool is_aside = event->is_probed && event->tid > TRACE_SIDE_TRACK;
    if (at == spans->tracks.count)
        VEC_PUSH(&spans->tracks,
                 (struct trace_track){event->pid, event->tid - (is_aside ? TRACE_SIDE_TRACK : 0),
                                      .repeats_time = is_aside});
    return (uint32_t)at;
}

static void cover(struct trace_loader *loader, int64_t from, int64_t to)
{
    loader->first = MIN(loader->first, from);
    loader->last = MAX(loader->last, to);
}

static void add_span(struct trace_loader *loader, enum trace_phase phase)
{
    const struct trace_event *event = &loader->event;
    struct trace_spans *spans = &loader->spans;
    if (loader->name.size == 0 && phase != TRACE_END)
        buffer_add_text(&loader->name, "(unnamed)");
    const char *name = buffer_text(&loader->name);
    struct trace_span span = {event->time,
                              event->time + (phase == TRACE_WHOLE ? MAX(event->length, 0) : 0),
                              *name ? intern_add(&spans->names, name, strlen(name)) : 0,
                              track_of(loader),
                              (uint32_t)spans->list.count,
                              phase};
    VEC_PUSH(&spans->list, span);
    cover(loader, span.from, span.to);
}

/* uftrace puts "[PID] " before its names. */
static void add_label(struct trace_loader *loader)
{
    struct span label = span_of(buffer_text(&loader->label));
    if (span_starts_with(label, "[") && label.size > 1 && is_digit(label.at[1]) &&
        span_find_text(label, "] "))
        span_take_until(&label, ' ');
    bool is_of_thread = text_equal(buffer_text(&loader->name), "thread_name");
    if (is_of_thread || text_equal(buffer_text(&loader->name), "process_name"))
        map_put(is_of_thread ? &loader->thread_labels : &loader->process_labels, loader->event.pid,
                is_of_thread ? loader->event.tid : 0,
                intern_add(&loader->labels, label.at, label.size));
}

/* A Profile event names the thread. Its chunks have the same id, and come from another. */
static void add_samples(struct trace_loader *loader)
{
    size_t run = map_index(&loader->run_of_id, loader->event.id, loader->event.pid,
                           loader->track_of_run.count);
    if (run == loader->track_of_run.count) {
        uint32_t track = track_of(loader);
        VEC_PUSH(&loader->track_of_run, track);
    }
    if (loader->event.profile_start)
        loader->profile.chunk.start = loader->event.profile_start;
    v8_profile_settle(&loader->profile, (uint32_t)run);
}

static bool on_leave(struct json_handler *handler, int role, struct error *error)
{
    struct trace_loader *loader = loader_of(handler);
    struct trace_event *event = &loader->event;
    v8_profile_leave(&loader->profile, role);
    if (role != ROLE_EVENT)
        return true;
    event->tid = event->has_tid ? event->tid : event->pid;
    if (event->has_samples || (event->phase == 'P' && event->profile_start))
        add_samples(loader);
    else if (event->phase == 'M')
        add_label(loader);
    else if (event->has_time && event->phase == 'X' && event->has_length && !event->is_summary)
        add_span(loader, TRACE_WHOLE);
    else if (event->has_time && (event->phase == 'B' || event->phase == 'E'))
        add_span(loader, event->phase == 'B' ? TRACE_BEGIN : TRACE_END);
    return reading_check_name(loader->name.size, error) &&
           reading_check_entries(loader->spans.tracks.count, "threads", error) &&
           reading_check_entries(intern_count(&loader->spans.names), "names", error);
}

static size_t bytes_held(const struct json_handler *handler)
{
    const struct trace_loader *loader = loader_of(handler);
    return loader->spans.list.count * sizeof *loader->spans.list.items +
           intern_bytes(&loader->spans.names) + intern_bytes(&loader->labels) +
           map_bytes(&loader->track_of_thread) + map_bytes(&loader->thread_labels) +
           map_bytes(&loader->process_labels) + v8_profile_bytes(&loader->profile);
}

static const char *label_text(const struct trace_loader *loader, uint32_t id)
{
    return id ? intern_text(&loader->labels, id) : "";
}

/* uftrace names a thread as if it were a process. */
static void emit_threads(struct trace_loader *loader, struct emitter *emitter)
{
    VEC_EACH (track, &loader->spans.tracks) {
        uint32_t process = map_get(&loader->process_labels, track->pid, 0);
        uint32_t name = map_get(&loader->thread_labels, track->pid, track->tid);
        name = name ? name : map_get(&loader->thread_labels, track->tid, track->tid);
        track->thread =
            emit_thread(emitter, (struct thread_record){0, track->pid, track->tid,
                                                        label_text(loader, name ? name : process),
                                                        label_text(loader, process)});
    }
}

static bool resolve_samples(struct trace_loader *loader, struct error *error)
{
    if (!v8_profile_resolve(&loader->profile, error))
        return false;
    for (size_t i = 0; i < loader->profile.runs.count; i++) {
        struct v8_run *run = &loader->profile.runs.items[i];
        run->thread = loader->spans.tracks.items[loader->track_of_run.items[i]].thread;
        if (run->times.count > 0)
            cover(loader, run->start, MAX(run->start, VEC_LAST(&run->times)));
    }
    return true;
}

static void emit_tick(struct emitter *emitter, int64_t time)
{
    emit_record(emitter, &(struct record){.kind = RECORD_TICK, .tick.time = (uint64_t)time});
}

static bool emit_trace(struct trace_loader *loader, struct emitter *emitter, struct error *error)
{
    /* What a cut has left of the last event belongs to no run. */
    loader->profile.nodes.count = loader->profile.settled_nodes;
    while (loader->profile.links.count > 0 &&
           VEC_LAST(&loader->profile.links).node > loader->profile.nodes.count)
        loader->profile.links.count--;
    bool has_samples = false;
    VEC_EACH (run, &loader->profile.runs)
        has_samples |= run->samples.count > 0;
    if (!has_samples && loader->spans.list.count == 0)
        return FAIL(error,
                    "no samples: the trace has neither spans nor CPU samples; record it again");
    emit_threads(loader, emitter);
    if (has_samples && !resolve_samples(loader, error))
        return false;
    if (loader->first > loader->last)
        loader->first = loader->last = 0;
    int64_t shift = loader->first < 1 ? 1 - loader->first : 0;
    emit_tick(emitter, loader->first + shift);
    bool done = (!has_samples || v8_profile_emit(&loader->profile, shift, emitter, error)) &&
                (loader->spans.list.count == 0 ||
                 trace_spans_emit(&loader->spans, shift, loader->last, emitter, error));
    emit_tick(emitter, loader->last + shift);
    return done;
}

/* DevTools may put megabytes of source maps first. */
static enum likelihood trace_detect(struct cursor head)
{
    bool is_trace = json_head_has_key(head, "traceEvents") ||
                    (json_head_lists_key(head, "ph") && json_head_lists_key(head, "pid"));
    if (is_trace)
        return LIKELY_YES;
    return json_head_has_key(head, "metadata") && json_head_has_key(head, "dataOrigin")
               ? LIKELY_MAYBE
               : LIKELY_NOT;
}

static bool trace_read(struct input *input, const struct read_options *options,
                       struct emitter *emitter, struct error *error)
{
    (void)options;
    struct trace_loader loader = {
        .handler = {rules, COUNT_OF(rules), on_enter, on_leave, on_value, bytes_held, true},
        .profile.may_have_gaps = true,
        .first = INT64_MAX,
        .last = INT64_MIN};
    bool done =
        json_read(input, &loader.handler, emitter, error) && emit_trace(&loader, emitter, error);
    buffer_free(&loader.name);
    buffer_free(&loader.label);
    trace_spans_free(&loader.spans);
    map_free(&loader.track_of_thread);
    intern_free(&loader.labels);
    map_free(&loader.thread_labels);
    map_free(&loader.process_labels);
    v8_profile_free(&loader.profile);
    map_free(&loader.run_of_id);
    VEC_FREE(&loader.track_of_run);
    return done;
}

const struct format trace_format = {
    .name = "trace",
    .description = "Chrome trace events",
    .extension = ".trace.json",
    .detect = trace_detect,
    .read = trace_read,
    .write = trace_write,
};
