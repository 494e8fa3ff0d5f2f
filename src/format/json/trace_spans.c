#include "format/json/trace_spans.h"

#include "base/sums.h"
#include "format/reading.h"

struct span_name {
    location_id location;
    uint32_t open; /* how many of the enclosing spans have it */
    uint64_t total;
    uint64_t longest;
    struct histogram lengths;
};

struct open_span {
    int64_t to;
    stack_id stack;
    uint32_t name;
};

struct nester {
    const struct trace_spans *spans;
    struct emitter *emitter;
    event_id event;
    int64_t shift;
    struct span_name *names;
    const struct trace_track *track;
    VEC(struct open_span) open;
    int64_t now; /* up to when the track's time has been emitted */
};

static int compare_starts(const void *first, const void *second)
{
    const struct trace_span *a = first;
    const struct trace_span *b = second;
    if (a->track != b->track)
        return COMPARE(a->track, b->track);
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->order, b->order);
}

/* Of equal spans, a pair that began first is the outer, and so is a whole one that came last. */
static int compare_nesting(const void *first, const void *second)
{
    const struct trace_span *a = first;
    const struct trace_span *b = second;
    if (a->track != b->track || a->from != b->from)
        return compare_starts(a, b);
    if (a->to != b->to)
        return COMPARE(b->to, a->to);
    if (a->phase != b->phase)
        return COMPARE(b->phase, a->phase);
    return a->phase == TRACE_BEGIN ? COMPARE(a->order, b->order) : COMPARE(b->order, a->order);
}

/* An end also closes what a longjmp or an exception has left open inside its span. */
static void pair_up(struct trace_spans *spans, int64_t end)
{
    VEC(size_t) open = {0};
    uint32_t *open_count = xcalloc((size_t)intern_count(&spans->names) + 1, sizeof *open_count);
    struct trace_span *items = spans->list.items;
    size_t kept = 0;
    for (size_t i = 0; i < spans->list.count; i++) {
        struct trace_span span = items[i];
        while (open.count > 0 && items[VEC_LAST(&open)].track != span.track)
            open_count[items[open.items[--open.count]].name]--;
        if (span.phase == TRACE_BEGIN) {
            span.to = end;
            open_count[span.name]++;
            VEC_PUSH(&open, kept);
        }
        if (span.phase != TRACE_END)
            items[kept++] = span;
        bool closes = span.phase == TRACE_END && (span.name == 0 || open_count[span.name] > 0);
        while (closes && open.count > 0) {
            struct trace_span *begun = &items[open.items[--open.count]];
            open_count[begun->name]--;
            begun->to = span.from;
            closes = span.name != 0 && begun->name != span.name;
        }
    }
    spans->list.count = kept;
    free(open_count);
    VEC_FREE(&open);
}

/* Self time is stamped with its start, so that the range of a span selects all of its own. */
static void pass_time(struct nester *nester, int64_t until)
{
    if (nester->open.count > 0 && until > nester->now && !nester->track->repeats_time)
        emit_sample(nester->emitter,
                    (struct sample_record){nester->event, nester->track->thread,
                                           VEC_LAST(&nester->open).stack,
                                           .time = (uint64_t)(nester->now + nester->shift),
                                           .weight = (uint64_t)(until - nester->now)});
    nester->now = until;
}

static void close_until(struct nester *nester, int64_t time)
{
    for (; nester->open.count > 0 && VEC_LAST(&nester->open).to <= time; nester->open.count--) {
        pass_time(nester, VEC_LAST(&nester->open).to);
        nester->names[VEC_LAST(&nester->open).name].open--;
    }
}

/* Rounded times can take a span past the end of the one around it. */
static void open_span(struct nester *nester, const struct trace_span *span)
{
    struct span_name *name = &nester->names[span->name];
    struct open_span outer =
        nester->open.count > 0 ? VEC_LAST(&nester->open) : (struct open_span){span->to};
    struct frame frame = {intern_text(&nester->spans->names, span->name)};
    if (!name->location) {
        frame.flags = reading_name_flags(span_of(frame.name));
        name->location = emit_named(nester->emitter, 0, 0, (struct frame_list){&frame, 1});
    }
    struct open_span inner = {MIN(span->to, outer.to),
                              emit_stack(nester->emitter, outer.stack, name->location), span->name};
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every span has a track */
    struct call_record call = {frame.name, nester->track->thread, (uint32_t)nester->open.count,
                               (uint64_t)(span->from + nester->shift),
                               (uint64_t)(inner.to - span->from)};
    emit_record(nester->emitter, &(struct record){.kind = RECORD_CALL, .call = call});
    if (!nester->track->repeats_time) {
        name->total = saturating_sum(name->total, name->open == 0 ? call.duration : 0);
        name->longest = MAX(name->longest, call.duration);
        histogram_add(&name->lengths, histogram_bucket(call.duration), 1);
    }
    name->open++;
    VEC_PUSH(&nester->open, inner);
}

static bool nest(struct nester *nester, struct error *error)
{
    VEC_EACH (span, &nester->spans->list) {
        const struct trace_track *track = &nester->spans->tracks.items[span->track];
        close_until(nester, track == nester->track ? span->from : INT64_MAX);
        if (nester->emitter->refused)
            return true;
        if (!reading_check_depth(nester->open.count + 1, error))
            return false;
        nester->track = track;
        pass_time(nester, span->from);
        open_span(nester, span);
    }
    close_until(nester, INT64_MAX);
    return true;
}

bool trace_spans_emit(struct trace_spans *spans, int64_t shift, int64_t end,
                      struct emitter *emitter, struct error *error)
{
    VEC_SORT(&spans->list, compare_starts);
    pair_up(spans, end);
    VEC_SORT(&spans->list, compare_nesting);
    uint32_t name_count = intern_count(&spans->names);
    struct nester nester = {
        spans, emitter,
        emit_event(emitter, (struct event_record){.name = "duration", .unit = UNIT_NANOSECONDS}),
        shift, xcalloc((size_t)name_count + 1, sizeof *nester.names)};
    bool done = nest(&nester, error);
    for (uint32_t id = 1; id <= name_count; id++) {
        struct span_name *name = &nester.names[id];
        struct calls_record calls = {.name = intern_text(&spans->names, id),
                                     .time = (uint64_t)(end + shift),
                                     .count = name->lengths.count,
                                     .total = name->total,
                                     .longest = name->longest};
        if (calls.count > 0)
            emit_calls(emitter, calls, &name->lengths);
        histogram_free(&name->lengths);
    }
    free(nester.names);
    VEC_FREE(&nester.open);
    return done;
}

void trace_spans_free(struct trace_spans *spans)
{
    VEC_FREE(&spans->list);
    VEC_FREE(&spans->tracks);
    intern_free(&spans->names);
}
