#include "format/json/trace_write.h"

#include "base/clock.h"
#include "format/format.h"
#include "format/io/json_writer.h"
#include "format/json/trace_spans.h"
#include "profile/model/code.h"
#include "profile/query/timed_spans.h"

enum {
    MICROSECOND_DECIMALS = 3,
};

/* Stacks go on across a gap this short, which comes from the unevenness of sampling. */
#define BRIDGED_GAP (2 * MILLISECOND)

struct open_frame {
    function_id function;
    uint64_t end; /* of a call */
};

struct trace_writer {
    struct json_writer *json;
    struct profile *profile;
    struct timed_spans *spans;
    timed_span_list stacks;
    timed_span_list calls;
    VEC(bool) has_stacks; /* by thread */
    function_path path;

    /* The track being written. */
    uint32_t pid;
    uint64_t tid;
    bool of_calls;
    uint64_t now;
    VEC(struct open_frame) open;
};

static void collect(void *context, const struct timed_span *whole)
{
    struct trace_writer *writer = context;
    struct time_range range = timed_spans_range(writer->spans);
    struct timed_span span = *whole;
    span.time.from = MAX(span.time.from, range.from);
    if (range.to < profile_duration(writer->profile))
        span.time.to = MIN(span.time.to, range.to);
    if (span.time.from >= span.time.to)
        return;
    timed_span_list *list = span.kind == TIMED_CALL ? &writer->calls : &writer->stacks;
    VEC_PUSH(list, span);
    VEC_EXTEND(&writer->has_stacks, (size_t)span.thread + 1);
    writer->has_stacks.items[span.thread] |= span.kind != TIMED_CALL;
}

static void start_event(struct trace_writer *writer, const char *phase, const char *name)
{
    json_open_object(writer->json, NULL);
    json_put_string(writer->json, "name", name);
    json_put_string(writer->json, "ph", phase);
    json_put_u64(writer->json, "pid", writer->pid);
    json_put_u64(writer->json, "tid", writer->tid);
}

static void put_label(struct trace_writer *writer, const char *what, const char *label)
{
    start_event(writer, "M", what);
    json_open_object(writer->json, "args");
    json_put_string(writer->json, "name", label);
    json_close_object(writer->json);
    json_close_object(writer->json);
}

static void put_edge(struct trace_writer *writer, const char *phase, function_id id, uint64_t time)
{
    const struct function *function = profile_function(writer->profile, id);
    writer->now = MAX(writer->now, time);
    start_event(writer, phase, function->name);
    json_put_string(writer->json, "cat",
                    writer->of_calls             ? "call"
                    : function_is_wait(function) ? "wait"
                                                 : "sample");
    json_put_decimal(writer->json, "ts", writer->now, MICROSECOND_DECIMALS);
    json_close_object(writer->json);
}

static void enter(struct trace_writer *writer, function_id function, struct time_range time)
{
    put_edge(writer, "B", function, time.from);
    VEC_PUSH(&writer->open, (struct open_frame){function, time.to});
}

static void leave_to(struct trace_writer *writer, size_t depth)
{
    for (; writer->open.count > depth; writer->open.count--)
        put_edge(writer, "E", VEC_LAST(&writer->open).function, VEC_LAST(&writer->open).end);
}

static void start_track(struct trace_writer *writer, const struct timed_span *first)
{
    const struct thread_record *thread = timed_spans_thread(writer->spans, first->thread);
    leave_to(writer, 0);
    writer->of_calls = first->kind == TIMED_CALL;
    bool is_aside = writer->of_calls && writer->has_stacks.items[first->thread];
    writer->pid = thread->pid;
    writer->tid = (uint64_t)(thread->tid ? thread->tid : first->thread + 1) +
                  (is_aside ? TRACE_SIDE_TRACK : 0);
    writer->now = 0;
    char *label = xasprintf("%s%s", thread->name, is_aside ? " (calls)" : "");
    put_label(writer, "thread_name", label);
    free(label);
    if (*thread->process && !is_aside)
        put_label(writer, "process_name", thread->process);
}

/* The innermost frame holds the time at which all end, unless later spans prolong them. */
static void put_stack(struct trace_writer *writer, const struct timed_span *span)
{
    const function_path *path = &writer->path;
    timed_spans_path(writer->spans, span->stack, &writer->path);
    struct time_range time = span->time;
    size_t shared = 0;
    if (writer->open.count > 0 && time.from - VEC_LAST(&writer->open).end <= BRIDGED_GAP) {
        size_t most = MIN(writer->open.count, path->count - (span->kind == TIMED_WAIT));
        while (shared < most && writer->open.items[shared].function == path->items[shared])
            shared++;
    }
    leave_to(writer, shared);
    for (size_t depth = shared; depth < path->count; depth++)
        enter(writer, path->items[depth], time);
    VEC_LAST(&writer->open).end = time.to;
}

/* The calls of coroutines may overlap without nesting; the earlier one then ends early. */
static void put_call(struct trace_writer *writer, const struct timed_span *span)
{
    while (writer->open.count > 0 && VEC_LAST(&writer->open).end < span->time.to) {
        VEC_LAST(&writer->open).end = MIN(VEC_LAST(&writer->open).end, span->time.from);
        leave_to(writer, writer->open.count - 1);
    }
    enter(writer, timed_spans_leaf(writer->spans, span->stack), span->time);
}

static void put_tracks(struct trace_writer *writer, const timed_span_list *list)
{
    VEC_EACH (span, list) {
        if (span == list->items || span->thread != span[-1].thread)
            start_track(writer, span);
        if (span->kind == TIMED_CALL)
            put_call(writer, span);
        else if (span->time.from < span->time.to)
            put_stack(writer, span);
    }
    leave_to(writer, 0);
}

bool trace_write(const struct export_request *request, FILE *out, struct error *error)
{
    struct trace_writer writer = {.profile = request->profile};
    if (!query_event(&request->query, request->profile, error))
        return false;
    if (profile_duration(request->profile) == 0)
        return FAIL(error, "the profile has no times, which a trace is made of; export it as "
                           ".speedscope.json or .svg");
    writer.json = json_writer_new(out, false, error);
    if (!writer.json)
        return false;
    timed_spans_aim(&writer.spans, request->profile, &request->query);
    timed_spans_each(writer.spans, TIMED_STACKS | TIMED_CALL, collect, &writer);
    timed_span_list_line_up(&writer.stacks);
    json_open_object(writer.json, NULL);
    json_open_array(writer.json, "traceEvents");
    put_tracks(&writer, &writer.stacks);
    put_tracks(&writer, &writer.calls);
    json_close_array(writer.json);
    json_put_string(writer.json, "displayTimeUnit", "ms");
    json_close_object(writer.json);
    json_writer_finish(writer.json);
    timed_spans_free(writer.spans);
    VEC_FREE(&writer.stacks);
    VEC_FREE(&writer.calls);
    VEC_FREE(&writer.has_stacks);
    VEC_FREE(&writer.path);
    VEC_FREE(&writer.open);
    return true;
}
