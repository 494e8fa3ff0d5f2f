#include "format/report/calls.h"

static int compare_listed(const void *left, const void *right)
{
    const struct listed_call *first = left;
    const struct listed_call *second = right;
    if (first->tid != second->tid)
        return COMPARE(first->tid, second->tid);
    return first->time != second->time ? COMPARE(first->time, second->time)
                                       : COMPARE(first->depth, second->depth);
}

struct calls_report calls_report_make(struct profile *profile)
{
    struct calls_report report = {.profile = profile, .analysis = analysis_new(profile)};
    traced_rows_read(&report.rows, profile);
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
    calling_stacks_find(stacks, report->analysis, row);
}

void calls_report_free(struct calls_report *report)
{
    traced_rows_free(&report->rows);
    VEC_FREE(&report->listing);
    analysis_free(report->analysis);
}
