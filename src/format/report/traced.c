#include "format/report/traced.h"

#include "base/clock.h"
#include "base/containers/map.h"
#include "base/errno_name.h"
#include "base/sums.h"
#include "base/text.h"
#include "profile/model/calls.h"
#include "profile/query/timed_spans.h"

#include <string.h>

static int compare_rows(const void *left, const void *right)
{
    const struct calls_record *first = &((const struct traced_row *)left)->calls;
    const struct calls_record *second = &((const struct traced_row *)right)->calls;
    int order =
        COMPARE(first->flags & CALLS_ARE_SYSTEM_CALLS, second->flags & CALLS_ARE_SYSTEM_CALLS);
    if (order == 0)
        order = COMPARE(second->total, first->total);
    if (order == 0)
        order = COMPARE(second->count, first->count);
    return order != 0 ? order : strcmp(first->name, second->name);
}

static struct traced_row read_row(const struct profile *profile, size_t index)
{
    struct traced_row row = {index, profile_traced(profile, index),
                             profile_traced_span(profile, index)};
    for (uint32_t i = 0; i < row.calls.latencies.count; i++)
        histogram_add(&row.latencies, row.calls.latencies.items[i].key,
                      row.calls.latencies.items[i].count);
    struct buffer errors = {0};
    for (uint32_t i = 0; i < row.calls.errors.count; i++) {
        struct tally error = row.calls.errors.items[i];
        row.failures = saturating_sum(row.failures, error.count);
        buffer_printf(&errors, "%s%s %s", i > 0 ? ", " : "", errno_name(error.key).text,
                      units_count(error.count).text);
    }
    row.errors = buffer_text(&errors);
    return row;
}

struct query traced_callers_query(const struct profile *profile, const struct traced_row *row,
                                  const struct query *query)
{
    struct query callers = *query;
    callers.event = profile_event(profile, row->calls.callers)->name;
    callers.hide_kernel = callers.hide_user = callers.only_own = callers.thread_roots = false;
    return callers;
}

/* The sums of one name's single calls. */
struct single_sums {
    uint64_t kept; /* timed ones, in the whole run */
    size_t rows;   /* 2 if a function and a system call share the name */
    struct calls_record calls;
    struct histogram latencies;
};

struct narrowing {
    struct profile *profile;
    struct timed_spans *spans;
    struct map number_of_name; /* names are the profile's, so equal ones are the same pointer */
    VEC(struct single_sums) sums;
};

static struct single_sums *sums_of(struct narrowing *narrowing, const char *name)
{
    size_t at = map_index(&narrowing->number_of_name, (uintptr_t)name, 0, narrowing->sums.count);
    VEC_EXTEND(&narrowing->sums, at + 1);
    return &narrowing->sums.items[at];
}

static bool is_recursive(const struct timed_spans *spans, timed_stack stack)
{
    function_id function = timed_spans_leaf(spans, stack);
    while ((stack = timed_spans_parent(spans, stack)) != 0)
        if (timed_spans_leaf(spans, stack) == function)
            return true;
    return false;
}

static void add_single(void *context, const struct timed_span *call)
{
    struct narrowing *narrowing = context;
    function_id function = timed_spans_leaf(narrowing->spans, call->stack);
    struct single_sums *sums =
        sums_of(narrowing, profile_function(narrowing->profile, function)->name);
    uint64_t duration = call->time.to - call->time.from;
    sums->calls.count++;
    if (duration == 0)
        return;
    histogram_add(&sums->latencies, histogram_bucket(duration), 1);
    sums->calls.longest = MAX(sums->calls.longest, duration);
    if (!is_recursive(narrowing->spans, call->stack))
        sums->calls.total = saturating_sum(sums->calls.total, duration);
}

static uint64_t count_by_stacks(struct analysis *analysis, const struct traced_row *row,
                                const struct query *query)
{
    struct query callers = traced_callers_query(analysis_profile(analysis), row, query);
    calling_stacks stacks = {0};
    uint64_t count = 0;
    analysis_update(analysis, &callers);
    calling_stacks_find(&stacks, analysis, row);
    VEC_EACH (stack, &stacks)
        count += stack->count;
    VEC_FREE(&stacks);
    return count;
}

static bool filters_frames(const struct query *query)
{
    for (uint32_t i = 0; i < query->filter_count; i++)
        if (!filter_is_about_threads(&query->filters[i]))
            return true;
    return false;
}

/* A single call knows only the probed calls around it, so its callers' stacks must agree. */
static void narrow_row(struct narrowing *narrowing, struct analysis *analysis,
                       struct traced_row *row, const struct query *query)
{
    struct single_sums *sums = sums_of(narrowing, row->calls.name);
    /* A live run sends its sums a moment after the calls that they are of. */
    bool has_all = sums->kept >= row->latencies.count && row->latencies.count > 0 &&
                   row->failures == 0 && sums->rows == 1;
    if (!has_all || filters_frames(query))
        row->calls.count = row->calls.callers ? count_by_stacks(analysis, row, query) : 0;
    row->narrows_count_only =
        !has_all || (filters_frames(query) && row->calls.count != sums->calls.count);
    if (row->narrows_count_only)
        return;
    row->calls.count = sums->calls.count;
    row->calls.total = sums->calls.total;
    row->calls.longest = sums->calls.longest;
    histogram_free(&row->latencies);
    row->latencies = sums->latencies;
    *sums = (struct single_sums){0};
}

static void narrow(traced_rows *rows, struct profile *profile, const struct query *query)
{
    struct narrowing narrowing = {profile};
    struct analysis *analysis = analysis_new(profile);
    struct call_listing listing = profile_call_listing(profile);
    for (size_t i = 0; i < listing.count; i++)
        sums_of(&narrowing, listing.calls[i].name)->kept += listing.calls[i].duration > 0;
    VEC_EACH (row, rows)
        sums_of(&narrowing, row->calls.name)->rows++;
    struct query calls = traced_callers_query(profile, rows->items, query);
    timed_spans_aim(&narrowing.spans, profile, &calls);
    timed_spans_each(narrowing.spans, TIMED_CALL, add_single, &narrowing);
    struct time_range range = timed_spans_range(narrowing.spans);
    VEC_EACH (row, rows) {
        narrow_row(&narrowing, analysis, row, query);
        row->span = MIN(row->span, range.to - range.from);
    }
    VEC_EACH (sums, &narrowing.sums)
        histogram_free(&sums->latencies);
    VEC_FREE(&narrowing.sums);
    map_free(&narrowing.number_of_name);
    timed_spans_free(narrowing.spans);
    analysis_free(analysis);
}

static bool narrows(const struct query *query, const struct profile *profile)
{
    uint64_t duration = profile_duration(profile);
    return query->filter_count > 0 || query->range.from > 0 ||
           (query->range.to > 0 && query->range.to < duration) ||
           (query->window > 0 && query->window < duration);
}

void traced_rows_read(traced_rows *rows, struct profile *profile, const struct query *query)
{
    traced_rows_free(rows);
    for (size_t index = 0; index < profile_traced_count(profile); index++)
        VEC_PUSH(rows, read_row(profile, index));
    if (rows->count > 0 && narrows(query, profile))
        narrow(rows, profile, query);
    VEC_SORT(rows, compare_rows);
}

void traced_rows_free(traced_rows *rows)
{
    VEC_EACH (row, rows) {
        histogram_free(&row->latencies);
        free(row->errors);
    }
    VEC_FREE(rows);
}

bool traced_is_system_call(const struct traced_row *row)
{
    return row->calls.flags & CALLS_ARE_SYSTEM_CALLS;
}

struct short_text traced_count_text(const struct traced_row *row)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%s%.30s",
             row->calls.flags & CALLS_ARE_LOWER_BOUND ? ">=" : "",
             units_count(row->calls.count).text);
    return out;
}

double traced_rate(const struct traced_row *row)
{
    return row->span > 0 ? (double)row->calls.count * (double)SECOND / (double)row->span : 0;
}

struct short_text traced_rate_text(const struct traced_row *row)
{
    double rate = traced_rate(row);
    struct short_text out = units_scaled((uint64_t)MIN(rate + 0.5, 1e18));
    if (rate < 100)
        snprintf(out.text, sizeof out.text, "%.1f", rate);
    return out;
}

uint64_t traced_untimed(const struct traced_row *row)
{
    return row->narrows_count_only ? 0 : saturating_rise(row->latencies.count, row->calls.count);
}

const char *traced_why_untimed(const struct traced_row *row)
{
    if (traced_is_system_call(row))
        return "the start was not seen";
    if (row->calls.flags & CALLS_MISS_TAIL_CALLS)
        return "ended in a tail call whose return was not seen";
    if ((row->calls.flags & CALLS_HAVE_EXITS) || row->latencies.count > 0)
        return "left by an exception, longjmp or thread exit, or unfinished";
    return "only the entry could be probed";
}

uint64_t traced_percentile(const struct traced_row *row, double percent)
{
    return histogram_percentile(&row->latencies, percent, row->calls.longest);
}

static int compare_by_count(const void *left, const void *right)
{
    const struct calling_stack *first = left;
    const struct calling_stack *second = right;
    return first->count != second->count ? COMPARE(second->count, first->count)
                                         : COMPARE(first->node, second->node);
}

static int compare_by_caller(const void *left, const void *right)
{
    return COMPARE(((const struct calling_stack *)left)->caller,
                   ((const struct calling_stack *)right)->caller);
}

/* All system calls share one event, in which the leaf tells them apart. */
void calling_stacks_find(calling_stacks *stacks, struct analysis *analysis,
                         const struct traced_row *row)
{
    struct tree tree = analysis_tree(analysis);
    const struct tree_node *nodes = tree.nodes;
    stacks->count = 0;
    for (node_id leaf = 1; leaf < tree.count; leaf++) {
        const char *name = profile_function(analysis_profile(analysis), nodes[leaf].function)->name;
        if (nodes[leaf].cost.self == 0 ||
            (traced_is_system_call(row) && !text_equal(name, row->calls.name)))
            continue;
        /* A function's first instruction may belong to another that is inlined into it. */
        node_id callee = leaf;
        while (callee != 0 && (nodes[callee].flags & FRAME_INLINED))
            callee = nodes[callee].parent;
        node_id caller = nodes[callee].parent;
        VEC_PUSH(stacks, (struct calling_stack){caller, nodes[caller].function,
                                                nodes[callee].function, nodes[leaf].cost.self});
    }
    VEC_SORT(stacks, compare_by_count);
}

void calling_stacks_merge(calling_stacks *stacks)
{
    VEC_SORT(stacks, compare_by_caller);
    size_t kept = 0;
    VEC_EACH (stack, stacks) {
        struct calling_stack *last = kept > 0 ? &stacks->items[kept - 1] : NULL;
        if (last && last->caller == stack->caller)
            last->count = saturating_sum(last->count, stack->count);
        else
            stacks->items[kept++] = *stack;
    }
    stacks->count = kept;
    VEC_SORT(stacks, compare_by_count);
}
