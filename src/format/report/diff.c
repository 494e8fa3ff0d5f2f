#include "format/report/diff.h"

#include "base/units.h"
#include "format/report/report.h"

bool diff_open(struct diff *diff, const struct export_request *request, struct error *error)
{
    if (query_event(&request->query, request->profile, error) == 0)
        return false;
    if (query_event(&request->baseline_query, request->baseline, error) == 0) {
        error_prefix(error, "the baseline");
        return false;
    }
    *diff = (struct diff){analysis_new(request->baseline), analysis_new(request->profile)};
    analysis_update(diff->before, &request->baseline_query);
    analysis_update(diff->after, &request->query);
    diff->comparison = comparison_new(diff->before, diff->after, request->per_second, error);
    if (!diff->comparison)
        diff_close(diff);
    return diff->comparison != NULL;
}

void diff_close(struct diff *diff)
{
    comparison_free(diff->comparison);
    analysis_free(diff->before);
    analysis_free(diff->after);
    *diff = (struct diff){0};
}

bool diff_shows(const struct export_request *request, const struct comparison *comparison,
                const struct cost_change *change)
{
    const struct change *whole = &comparison_totals(comparison)->weight;
    const struct change *part = request->self_only ? &change->self : &change->total;
    return units_percent(part->before, whole->before) >= request->percent_limit ||
           units_percent(part->after, whole->after) >= request->percent_limit;
}

static void put_change(struct json_writer *json, const struct change *change, uint32_t decimals)
{
    json_put_decimal(json, "before", change->before, decimals);
    json_put_decimal(json, "after", change->after, decimals);
    if (change->significance == CHANGE_UNKNOWN) {
        json_put_null(json, "significant");
        return;
    }
    json_put_bool(json, "significant", change->significance == CHANGE_SIGNIFICANT);
    json_put_u64(json, "before_samples", change->before_samples);
    json_put_u64(json, "after_samples", change->after_samples);
}

static void put_diff(struct json_writer *json, const struct export_request *request,
                     const struct diff *diff)
{
    const struct compared_totals *totals = comparison_totals(diff->comparison);
    struct compared_table compared = comparison_table(diff->comparison);
    json_put_string(json, "event", totals->event.name);
    json_put_string(json, "unit", totals->event.unit);
    json_put_bool(json, "per_second", totals->per_second);
    put_change(json, &totals->weight, totals->event.decimals);
    json_put_string(json, "warning", totals->caveat);
    json_open_array(json, "functions");
    for (size_t i = 0; i < compared.table.count; i++) {
        if (!diff_shows(request, diff->comparison, &compared.changes[i]))
            continue;
        json_open_object(json, NULL);
        report_put_identity(json, &compared.table.rows[i], query_group(&request->query));
        put_change(json, &compared.changes[i].self, totals->event.decimals);
        json_open_object(json, "total");
        put_change(json, &compared.changes[i].total, totals->event.decimals);
        json_close_object(json);
        json_close_object(json);
    }
    json_close_array(json);
}

bool diff_write_json(const struct export_request *request, FILE *out, struct error *error)
{
    struct diff diff;
    if (!diff_open(&diff, request, error))
        return false;
    struct json_writer *json = json_writer_new(out, true, error);
    bool can_write = json != NULL;
    if (can_write) {
        json_open_object(json, NULL);
        put_diff(json, request, &diff);
        json_close_object(json);
        json_writer_finish(json);
    }
    diff_close(&diff);
    return can_write;
}
