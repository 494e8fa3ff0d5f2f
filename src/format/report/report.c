#include "format/report/report.h"

#include "base/units.h"

bool report_events(const struct export_request *request, report_event_ids *events,
                   struct error *error)
{
    event_id first = query_event(&request->query, request->profile, error);
    if (first == 0)
        return false;
    VEC_PUSH(events, first);
    if (request->query.event || request->query.mode != MODE_DEFAULT)
        return true;
    for (event_id id = 1; id <= profile_event_count(request->profile); id++) {
        if (id != first && !(profile_event(request->profile, id)->flags & EVENT_IS_HIDDEN))
            VEC_PUSH(events, id);
    }
    return true;
}

struct query report_query(const struct export_request *request, event_id event)
{
    struct query query = request->query;
    query.event = profile_event(request->profile, event)->name;
    query.thread_roots = false;
    return query;
}

/* Ties keep the table's order. */
static int compare_totals(const void *first, const void *second)
{
    const struct table_row *a = *(const struct table_row *const *)first;
    const struct table_row *b = *(const struct table_row *const *)second;
    return a->cost.total != b->cost.total ? COMPARE(b->cost.total, a->cost.total) : COMPARE(a, b);
}

bool report_shows(const struct export_request *request, const struct totals *totals,
                  const struct table_row *row)
{
    uint64_t weight = request->self_only ? row->cost.self : row->cost.total;
    return units_percent(weight, totals->weight) >= request->percent_limit;
}

void report_choose_rows(const struct export_request *request, struct analysis *analysis,
                        bool by_self, report_rows *rows)
{
    struct table table = analysis_table(analysis);
    rows->count = 0;
    for (size_t i = 0; i < table.count; i++) {
        if (report_shows(request, analysis_totals(analysis), &table.rows[i]))
            VEC_PUSH(rows, &table.rows[i]);
    }
    if (!by_self)
        VEC_SORT(rows, compare_totals);
}

char *report_row_name(const struct table_row *row)
{
    if (!*row->name && row->line > 0)
        return xasprintf("%s:%u", row->file, row->line);
    return xstrdup(*row->name ? row->name : *row->module ? row->module : row->thread_name);
}
