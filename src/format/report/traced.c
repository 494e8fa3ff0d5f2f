#include "format/report/traced.h"

#include "base/clock.h"
#include "base/errno_name.h"
#include "base/sums.h"
#include "base/text.h"
#include "profile/model/calls.h"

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

void traced_rows_read(traced_rows *rows, const struct profile *profile)
{
    traced_rows_free(rows);
    for (size_t index = 0; index < profile_traced_count(profile); index++)
        VEC_PUSH(rows, read_row(profile, index));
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
    return saturating_rise(row->latencies.count, row->calls.count);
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
