#include "format/report/diff.h"

#include "base/units.h"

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
