#include "view/views/marks.h"

#include "base/clock.h"
#include "base/sums.h"
#include "base/text.h"

#define SHORTEST_STALL (20 * MILLISECOND)

enum {
    /* A stack with a long wait for every this many buckets waits by routine, and has not stalled.
     */
    ROUTINE_RATIO = 4
};

struct long_wait {
    timed_stack stack;
    uint64_t duration;
    size_t first; /* buckets */
    size_t last;
};

struct finder {
    struct marks *marks;
    const struct profile *profile;
    const struct timeline *timeline;
    struct search *search;
    struct map places; /* (tid and bucket, kind) to a place in `waits`, from 1 */
    VEC(struct long_wait) long_waits;
    VEC(size_t) waits_of_stack;
};

static void add_wait(struct finder *finder, uint32_t tid, size_t bucket, struct wait_mark more)
{
    struct marks *marks = finder->marks;
    size_t at =
        map_index(&finder->places, (uint64_t)tid << 32 | bucket, more.kind, marks->waits.count);
    VEC_EXTEND(&marks->waits, at + 1);
    more.time += marks->waits.items[at].time;
    marks->waits.items[at] = more;
    if (more.time >= marks_wait(marks, tid, bucket).time)
        map_put(&marks->longest_wait, tid, (uint32_t)bucket, (uint32_t)at + 1);
}

static void take_wait(struct finder *finder, const struct timed_span *span, size_t first,
                      size_t last)
{
    const struct timed_spans *spans = finder->marks->spans;
    function_id kind = timed_spans_leaf(spans, span->stack);
    uint32_t tid = timed_spans_thread(spans, span->thread)->tid;
    for (size_t bucket = first; bucket <= last; bucket++) {
        uint64_t from = MAX(span->time.from, timeline_bucket_start(finder->timeline, bucket));
        uint64_t to = MIN(span->time.to, timeline_bucket_start(finder->timeline, bucket + 1));
        struct wait_mark mark = {kind, saturating_rise(from, to)};
        add_wait(finder, 0, bucket, mark);
        if (tid != 0)
            add_wait(finder, tid, bucket, mark);
    }
    /* The function that loses its CPU is not the cause of that. */
    const char *name = profile_function(finder->profile, kind)->name;
    uint64_t duration = span->time.to - span->time.from;
    if (span->kind != TIMED_WAIT || duration < SHORTEST_STALL ||
        text_list_has(MARKER_WAIT("preempted") "," MARKER_WAIT("runnable"), name))
        return;
    VEC_PUSH(&finder->long_waits, (struct long_wait){span->stack, duration, first, last});
    VEC_EXTEND(&finder->waits_of_stack, (size_t)span->stack + 1);
    finder->waits_of_stack.items[span->stack]++;
}

static function_id match_in(struct finder *finder, timed_stack stack)
{
    const struct timed_spans *spans = finder->marks->spans;
    for (; stack != 0; stack = timed_spans_parent(spans, stack))
        if (search_matches(finder->search, finder->profile, timed_spans_leaf(spans, stack)))
            return timed_spans_leaf(spans, stack);
    return 0;
}

static void take(void *context, const struct timed_span *span)
{
    struct finder *finder = context;
    size_t first = leaders_bucket_at(finder->timeline, span->time.from);
    size_t last =
        MAX(first, leaders_bucket_at(finder->timeline, saturating_rise(1, span->time.to)));
    if ((span->kind & (TIMED_WAIT | TIMED_MERGED)) && !span->is_idle)
        take_wait(finder, span, first, last);
    function_id match = finder->search->pattern ? match_in(finder, span->stack) : 0;
    for (size_t bucket = first; match != 0 && bucket <= last; bucket++)
        finder->marks->matches.items[bucket] = match;
}

static int compare_durations(const void *left, const void *right)
{
    return COMPARE(((const struct long_wait *)left)->duration,
                   ((const struct long_wait *)right)->duration);
}

/* The longest come last, and so prevail. One that lasts for most of the run marks no moment. */
static void mark_stalls(struct finder *finder)
{
    size_t buckets = finder->timeline->bucket_count;
    VEC_SORT(&finder->long_waits, compare_durations);
    VEC_EACH (wait, &finder->long_waits) {
        if (finder->waits_of_stack.items[wait->stack] > MAX(buckets / ROUTINE_RATIO, 1) ||
            wait->duration > profile_duration(finder->profile) / 2)
            continue;
        function_id culprit = timed_spans_culprit(finder->marks->spans, wait->stack);
        for (size_t bucket = wait->first; bucket <= wait->last; bucket++)
            finder->marks->stalls.items[bucket] = culprit;
    }
}

void marks_find(struct marks *marks, struct profile *profile, const struct query *query,
                const struct timeline *timeline, struct search *search)
{
    struct finder finder = {marks, profile, timeline, search};
    marks->waits.count = marks->stalls.count = marks->matches.count = 0;
    map_clear(&marks->longest_wait);
    if (timeline->bucket_count == 0)
        return;
    VEC_EXTEND(&marks->stalls, timeline->bucket_count);
    VEC_EXTEND(&marks->matches, search->pattern ? timeline->bucket_count : 0);
    timed_spans_aim(&marks->spans, profile, query);
    timed_spans_each(marks->spans,
                     search->pattern ? TIMED_STACKS | TIMED_CALL : TIMED_WAIT | TIMED_MERGED, take,
                     &finder);
    mark_stalls(&finder);
    map_free(&finder.places);
    VEC_FREE(&finder.long_waits);
    VEC_FREE(&finder.waits_of_stack);
}

struct wait_mark marks_wait(const struct marks *marks, uint32_t tid, size_t bucket)
{
    uint32_t place = map_get(&marks->longest_wait, tid, (uint32_t)bucket);
    return place ? marks->waits.items[place - 1] : (struct wait_mark){0};
}

void marks_free(struct marks *marks)
{
    timed_spans_free(marks->spans);
    VEC_FREE(&marks->waits);
    VEC_FREE(&marks->stalls);
    VEC_FREE(&marks->matches);
    map_free(&marks->longest_wait);
}
