#include "format/report/report_text.h"

#include "format/report/coverage.h"
#include "format/report/diff.h"
#include "profile/model/weight.h"

#include <string.h>

/* Lighter rows and branches get no call graph, as in perf. */
#define SMALLEST_GRAPH_PERCENT 0.5

enum {
    MOST_GRAPHS = 500
};

struct report {
    FILE *out;
    const struct export_request *request;
    struct query query;
    struct analysis *analysis;
    struct analysis *of_thread; /* for the call graph under a row of one thread or process */
};

static void print_health(FILE *out, const struct totals *totals)
{
    struct buffer line = {0};
    struct short_text stacks = coverage_of_stacks(totals);
    struct short_text names = coverage_of_names(totals);
    if (*stacks.text)
        buffer_printf(&line, "stacks %s complete, ", stacks.text);
    if (*names.text)
        buffer_printf(&line, "names %s, ", names.text);
    if (totals->unsampled > 0)
        buffer_printf(&line, "%s not sampled, ", units_time(totals->unsampled).text);
    if (line.size > 0 || totals->lost > 0)
        report_comment(out, "Health: %slost %s", buffer_text(&line),
                       units_count(totals->lost).text);
    buffer_free(&line);
}

static void print_event_heading(const struct report *report, const struct totals *totals)
{
    FILE *out = report->out;
    const struct event_record *event = &totals->event;
    struct buffer line = {0};
    buffer_printf(&line, "Event '%s': ", event->name);
    if (event->flags & EVENT_HAS_COUNTS)
        buffer_printf(&line, "%s samples, ", units_count(totals->samples).text);
    buffer_printf(&line, "weight %s",
                  weight_is_time(event) ? weight_text(event, totals->weight).text
                                        : weight_exact(event, totals->weight).text);
    if (!weight_is_time(event) && *event->unit && strcmp(event->unit, UNIT_COUNT) != 0)
        buffer_printf(&line, " %s", event->unit);
    if (totals->weight < totals->unfiltered)
        buffer_printf(&line, " (filtered to %s of %s)",
                      units_share(totals->weight, totals->unfiltered).text,
                      weight_text(event, totals->unfiltered).text);
    fputs("#\n", out);
    report_comment(out, "%s", buffer_text(&line));
    buffer_free(&line);
    print_health(out, totals);
    if (totals->inferred && (report->request->call_graphs || !query_is_plain(&report->query)))
        report_comment(out, "The file has no stacks: call graphs and filters use inferred ones.");
}

/* NULL if the query has no room for the filters that pick the row's threads. */
static struct analysis *analysis_of_row(struct report *report, const struct table_row *row)
{
    uint32_t group = query_group(&report->request->query);
    if (!(group & GROUP_BY_THREADS))
        return report->analysis;
    struct query query = report->query;
    struct short_text pid = units_decimal(row->pid, 0);
    struct short_text tid = units_decimal(row->tid, 0);
    bool by_name = (group & GROUP_THREAD_NAME) || ((group & GROUP_THREAD) && row->tid == 0);
    query.group = 0;
    if ((by_name &&
         !query_add_filter(&query, (struct filter){FILTER_THREAD_NAMES, row->thread_name})) ||
        ((group & GROUP_PROCESS) &&
         !query_add_filter(&query, (struct filter){FILTER_PIDS, pid.text})) ||
        ((group & GROUP_THREAD) &&
         !query_add_filter(&query, (struct filter){FILTER_TIDS, tid.text})))
        return NULL;
    analysis_update(report->of_thread, &query);
    return report->of_thread;
}

static void print_graph(struct report *report, const struct table_row *row)
{
    const struct export_request *request = report->request;
    struct call_graph_style style = {
        .upward = row->function != 0 && (request->inverted || request->self_only),
        .self_only = request->self_only,
        .whole = analysis_totals(report->analysis)->weight,
        .smallest_percent =
            request->percent_limit > 0 ? request->percent_limit : SMALLEST_GRAPH_PERCENT,
    };
    uint32_t group = query_group(&request->query);
    if ((group & GROUP_LINE) || ((group & GROUP_MODULE) && row->function == 0) ||
        units_percent(row->cost.total, style.whole) < style.smallest_percent)
        return;
    struct analysis *analysis = analysis_of_row(report, row);
    if (analysis)
        report_print_call_graph(report->out, analysis, row->function, &style);
}

static void print_table(struct report *report, const struct totals *totals)
{
    const struct export_request *request = report->request;
    FILE *out = report->out;
    bool has_counts = totals->event.flags & EVENT_HAS_COUNTS;
    struct report_columns columns =
        report_measure(analysis_table(report->analysis), query_group(&request->query));
    fprintf(out, "#\n#%s%9s %10s%s", request->self_only ? "" : " Children", "Self",
            weight_is_time(&totals->event) ? "Self time" : "Self cost",
            has_counts ? "    Samples" : "");
    report_print_titles(out, &columns);
    report_rows rows = {0};
    report_choose_rows(request, report->analysis, request->self_only, &rows);
    for (size_t i = 0; i < rows.count; i++) {
        const struct cost *cost = &rows.items[i]->cost;
        if (request->self_only && cost->self == 0 && cost->self_samples == 0)
            continue;
        fputc(' ', out);
        if (!request->self_only)
            fprintf(out, "%8.2f%%", units_percent(cost->total, totals->weight));
        fprintf(out, "%8.2f%% %10s", units_percent(cost->self, totals->weight),
                weight_text(&totals->event, cost->self).text);
        if (has_counts)
            fprintf(out, " %10s", units_decimal(cost->self_samples, 0).text);
        report_print_identity(out, &columns, rows.items[i]);
        if (request->call_graphs && i < MOST_GRAPHS)
            print_graph(report, rows.items[i]);
    }
    VEC_FREE(&rows);
}

static bool write_text(const struct export_request *request, FILE *out, struct error *error)
{
    if (request->baseline)
        return diff_write_text(request, out, error);
    report_event_ids events = {0};
    if (!report_events(request, &events, error))
        return false;
    report_print_summary(out, request);
    struct report report = {out, request, .analysis = analysis_new(request->profile),
                            .of_thread = analysis_new(request->profile)};
    VEC_EACH (event, &events) {
        report.query = report_query(request, *event);
        analysis_update(report.analysis, &report.query);
        const struct totals *totals = analysis_totals(report.analysis);
        print_event_heading(&report, totals);
        if (totals->weight > 0 || totals->samples > 0)
            print_table(&report, totals);
        else
            report_comment(out, "This event has no samples%s.",
                           totals->unfiltered > 0 ? " that pass the filters" : "");
    }
    analysis_free(report.analysis);
    analysis_free(report.of_thread);
    VEC_FREE(&events);
    return true;
}

const struct format text_report_format = {
    .name = "text",
    .description = "text report",
    .extension = ".txt",
    .compares = true,
    .write = write_text,
};
