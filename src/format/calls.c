#include "format/calls.h"

#include "base/clock.h"
#include "base/sums.h"
#include "base/text.h"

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

static int compare_listed(const void *left, const void *right)
{
    const struct listed_call *first = left;
    const struct listed_call *second = right;
    if (first->tid != second->tid)
        return COMPARE(first->tid, second->tid);
    return first->time != second->time ? COMPARE(first->time, second->time)
                                       : COMPARE(first->depth, second->depth);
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

static struct traced_row make_row(const struct profile *profile, size_t index)
{
    struct traced_row row = {.calls = profile_traced(profile, index)};
    for (uint32_t i = 0; i < row.calls.latencies.count; i++)
        histogram_add(&row.latencies, row.calls.latencies.items[i].key,
                      row.calls.latencies.items[i].count);
    for (uint32_t i = 0; i < row.calls.errors.count; i++)
        row.errors = saturating_sum(row.errors, row.calls.errors.items[i].count);
    uint64_t span = profile_traced_span(profile, index);
    row.per_second = span ? (double)row.calls.count * (double)SECOND / (double)span : 0;
    return row;
}

struct calls_report calls_report_make(struct profile *profile)
{
    struct calls_report report = {.profile = profile, .analysis = analysis_new(profile)};
    for (size_t i = 0; i < profile_traced_count(profile); i++)
        VEC_PUSH(&report.rows, make_row(profile, i));
    VEC_SORT(&report.rows, compare_rows);
    struct call_listing listing = profile_call_listing(profile);
    for (size_t i = 0; i < listing.count; i++)
        VEC_PUSH(&report.listing, listing.calls[i]);
    VEC_SORT(&report.listing, compare_listed);
    return report;
}

const char *calls_report_name(const struct calls_report *report, node_id node)
{
    function_id function = report->tree.nodes[node].function;
    return function ? profile_function(report->profile, function)->name : MARKER_NO_STACK;
}

void calls_report_stacks(struct calls_report *report, const struct traced_row *row,
                         calling_stacks *stacks)
{
    stacks->count = 0;
    event_id event = row->calls.callers;
    if (event == 0)
        return;
    if (event != report->analysed)
        analysis_update(report->analysis,
                        &(struct query){.event = profile_event(report->profile, event)->name});
    report->analysed = event;
    report->tree = analysis_tree(report->analysis);
    const struct tree_node *nodes = report->tree.nodes;
    bool shares_event = row->calls.flags & CALLS_ARE_SYSTEM_CALLS;
    for (node_id leaf = 1; leaf < report->tree.count; leaf++) {
        if (nodes[leaf].cost.self == 0 ||
            (shares_event && !text_equal(calls_report_name(report, leaf), row->calls.name)))
            continue;
        /* A function's first instruction may belong to another that is inlined into it. */
        node_id callee = leaf;
        while (callee != 0 && (nodes[callee].flags & FRAME_INLINED))
            callee = nodes[callee].parent;
        node_id caller = nodes[callee].parent;
        VEC_PUSH(stacks,
                 (struct calling_stack){caller, nodes[caller].function, nodes[leaf].cost.self});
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

void calls_report_free(struct calls_report *report)
{
    VEC_EACH (row, &report->rows)
        histogram_free(&row->latencies);
    VEC_FREE(&report->rows);
    VEC_FREE(&report->listing);
    analysis_free(report->analysis);
}
