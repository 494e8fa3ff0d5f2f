#include "format/io/csv.h"
#include "format/report/diff.h"
#include "format/report/report.h"
#include "profile/model/weight.h"

#include <string.h>

/* Spreadsheets also split at semicolons or spaces, depending on their settings. */
static void put_text(FILE *out, const char *text)
{
    struct buffer field = {0};
    csv_add_field(&field, text, strpbrk(text, ",; ") != NULL);
    fprintf(out, "%s,", buffer_text(&field));
    buffer_free(&field);
}

static void put_titles(FILE *out, uint32_t group, const char *last)
{
    fprintf(out, "event,unit,name,module,%s%s%s\n",
            group & GROUP_BY_THREADS ? "thread,pid,tid," : "",
            group & GROUP_LINE ? "file,line," : "", last);
}

static void put_identity(FILE *out, const struct event_record *event, const struct table_row *row,
                         uint32_t group)
{
    char *name = report_row_name(row);
    put_text(out, event->name);
    put_text(out, event->unit);
    put_text(out, name);
    put_text(out, row->module);
    free(name);
    if (group & GROUP_BY_THREADS) {
        put_text(out, row->thread_name);
        fprintf(out, "%u,%u,", row->pid, row->tid);
    }
    if (group & GROUP_LINE) {
        put_text(out, row->file);
        fprintf(out, "%u,", row->line);
    }
}

/* Rounded to hundredths, exactly. */
static struct short_text percent_text(uint64_t part, uint64_t whole)
{
    return units_decimal((weight_share(part, 20000, whole) + 1) / 2, 2);
}

static void put_event(FILE *out, const struct export_request *request, struct analysis *analysis)
{
    const struct totals *totals = analysis_totals(analysis);
    report_rows rows = {0};
    report_choose_rows(request, analysis, true, &rows);
    VEC_EACH (row, &rows) {
        const struct cost *cost = &(*row)->cost;
        put_identity(out, &totals->event, *row, query_group(&request->query));
        fprintf(out, "%s,%s,%s,%s,%s\n", weight_exact(&totals->event, cost->self).text,
                weight_exact(&totals->event, cost->total).text,
                percent_text(cost->self, totals->weight).text,
                percent_text(cost->total, totals->weight).text,
                units_decimal(cost->self_samples, 0).text);
    }
    VEC_FREE(&rows);
}

static void put_change(FILE *out, const struct event_record *event, const struct change *change)
{
    static const char *const answers[] = {
        [CHANGE_UNKNOWN] = "", [CHANGE_NOISE] = "false", [CHANGE_SIGNIFICANT] = "true"};
    fprintf(out, "%s,%s,%s", weight_exact(event, change->before).text,
            weight_exact(event, change->after).text, answers[change->significance]);
}

static bool write_diff(const struct export_request *request, FILE *out, struct error *error)
{
    struct diff diff;
    if (!diff_open(&diff, request, error))
        return false;
    const struct event_record *event = &comparison_totals(diff.comparison)->event;
    struct compared_table compared = comparison_table(diff.comparison);
    put_titles(out, query_group(&request->query),
               "before,after,significant,total_before,total_after,total_significant");
    for (size_t i = 0; i < compared.table.count; i++) {
        if (!diff_shows(request, diff.comparison, &compared.changes[i]))
            continue;
        put_identity(out, event, &compared.table.rows[i], query_group(&request->query));
        put_change(out, event, &compared.changes[i].self);
        fputc(',', out);
        put_change(out, event, &compared.changes[i].total);
        fputc('\n', out);
    }
    diff_close(&diff);
    return true;
}

static bool write_csv(const struct export_request *request, FILE *out, struct error *error)
{
    if (request->baseline)
        return write_diff(request, out, error);
    report_event_ids events = {0};
    if (!report_events(request, &events, error))
        return false;
    put_titles(out, query_group(&request->query),
               "self,total,self_percent,total_percent,self_samples");
    struct analysis *analysis = analysis_new(request->profile);
    VEC_EACH (event, &events) {
        struct query query = report_query(request, *event);
        analysis_update(analysis, &query);
        put_event(out, request, analysis);
    }
    analysis_free(analysis);
    VEC_FREE(&events);
    return true;
}

const struct format csv_report_format = {
    .name = "csv",
    .description = "CSV report",
    .extension = ".csv",
    .compares = true,
    .write = write_csv,
};
