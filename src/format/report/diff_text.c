#include "format/report/diff.h"

#include "format/report/report_text.h"
#include "profile/model/weight.h"

static struct short_text percent_text(const struct change *change)
{
    struct short_text out = {"new"};
    if (change->before == change->after)
        return (struct short_text){""};
    if (change->after == 0)
        return (struct short_text){"gone"};
    if (change->before > 0)
        snprintf(out.text, sizeof out.text, "%+.1f%%", change_percent(change));
    return out;
}

static void print_change(FILE *out, const struct event_record *event, const struct change *change)
{
    fprintf(out, " %10s %8s %c", weight_change_text(event, change_amount(change)).text,
            percent_text(change).text, change->significance == CHANGE_SIGNIFICANT ? '*' : ' ');
}

static void print_side(FILE *out, const char *title, struct analysis *analysis)
{
    const struct totals *totals = analysis_totals(analysis);
    char *target = privacy_fact(analysis_profile(analysis), META_TARGET, DISCLOSE_NAMES);
    struct buffer line = {0};
    buffer_printf(&line, "%s %s", title, weight_text(&totals->event, totals->weight).text);
    if (totals->event.flags & EVENT_HAS_COUNTS)
        buffer_printf(&line, " in %s samples", units_count(totals->samples).text);
    if (totals->range.to > totals->range.from)
        buffer_printf(&line, " over %s", units_time(totals->range.to - totals->range.from).text);
    if (*target)
        buffer_printf(&line, ", of %s", target);
    free(target);
    report_comment(out, "%s", buffer_text(&line));
    buffer_free(&line);
}

static void print_heading(FILE *out, const struct diff *diff)
{
    const struct compared_totals *totals = comparison_totals(diff->comparison);
    const struct change *whole = &totals->weight;
    report_comment(out, "Event '%s', compared as %s", totals->event.name,
                   totals->per_second ? "cost per second" : "absolute cost over each run");
    print_side(out, "Before:", diff->before);
    print_side(out, "After: ", diff->after);
    report_comment(out, "Change: %s %s%s",
                   weight_change_text(&totals->event, change_amount(whole)).text,
                   percent_text(whole).text, whole->significance == CHANGE_SIGNIFICANT ? " *" : "");
    report_comment(out, "%s",
                   whole->significance == CHANGE_UNKNOWN
                       ? "Without sample counts on both sides, a change cannot be told from noise."
                       : "* marks a significant change; the others are small or within noise.");
    if (totals->caveat)
        report_comment(out, "Warning: %s", totals->caveat);
    fputs("#\n", out);
}

bool diff_write_text(const struct export_request *request, FILE *out, struct error *error)
{
    struct diff diff;
    if (!diff_open(&diff, request, error))
        return false;
    const struct event_record *event = &comparison_totals(diff.comparison)->event;
    struct compared_table compared = comparison_table(diff.comparison);
    struct report_columns columns = report_measure(compared.table, query_group(&request->query));
    print_heading(out, &diff);
    fprintf(out, "#%10s %10s %19s  ", "Before", "After", "Change in self");
    if (!request->self_only)
        fprintf(out, " %19s  ", "With children");
    report_print_titles(out, &columns);
    for (size_t i = 0; i < compared.table.count; i++) {
        const struct cost_change *change = &compared.changes[i];
        if (!diff_shows(request, diff.comparison, change) ||
            (request->self_only && change->self.before == 0 && change->self.after == 0))
            continue;
        fprintf(out, " %10s %10s", weight_text(event, change->self.before).text,
                weight_text(event, change->self.after).text);
        print_change(out, event, &change->self);
        if (!request->self_only)
            print_change(out, event, &change->total);
        report_print_identity(out, &columns, &compared.table.rows[i]);
    }
    diff_close(&diff);
    return true;
}
