#include "format/report/calls.h"

#include "base/clock.h"
#include "base/errno_name.h"
#include "base/sums.h"
#include "base/text.h"
#include "binary/elf/short_name.h"
#include "format/privacy.h"
#include "format/report/report.h"
#include "format/report/traced.h"

#include <math.h>
#include <string.h>

struct calls_report {
    struct profile *profile;
    traced_rows rows;
    VEC(struct listed_call) listing; /* by thread, then in the order of their entries */
    struct analysis *analysis;
    event_id analysed;
    struct tree tree; /* of the latest calls_report_stacks() */
};

static int compare_listed(const void *left, const void *right)
{
    const struct listed_call *first = left;
    const struct listed_call *second = right;
    if (first->tid != second->tid)
        return COMPARE(first->tid, second->tid);
    return first->time != second->time ? COMPARE(first->time, second->time)
                                       : COMPARE(first->depth, second->depth);
}

/* Gathers and sorts. The profile must not change while the report is in use. */
static struct calls_report calls_report_make(struct profile *profile)
{
    struct calls_report report = {.profile = profile, .analysis = analysis_new(profile)};
    traced_rows_read(&report.rows, profile);
    struct call_listing listing = profile_call_listing(profile);
    for (size_t i = 0; i < listing.count; i++)
        VEC_PUSH(&report.listing, listing.calls[i]);
    VEC_SORT(&report.listing, compare_listed);
    return report;
}

/* The name of a node of `report->tree`. */
static const char *calls_report_name(const struct calls_report *report, node_id node)
{
    function_id function = report->tree.nodes[node].function;
    return function ? profile_function(report->profile, function)->name : MARKER_NO_STACK;
}

/* Replaces the contents of `stacks` with those of one row, the heaviest first. */
static void calls_report_stacks(struct calls_report *report, const struct traced_row *row,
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

/* Releases a report. */
static void calls_report_free(struct calls_report *report)
{
    traced_rows_free(&report->rows);
    VEC_FREE(&report->listing);
    analysis_free(report->analysis);
}

/* How much is shown unless the user asks for everything. */
enum {
    DETAILED_FUNCTIONS = 10,
    DETAILED_SYSTEM_CALLS = 5,
    SHOWN_STACKS = 3,
    SHOWN_CALLERS = 8,
    LISTED_CALLS = 100, /* of each thread */
    LINE_WIDTH = 100,
    BAR_WIDTH = 40,
    DEEPEST_INDENT = 32,
};

struct text_writer {
    FILE *out;
    bool verbose;
    struct calls_report report;
    struct short_names names;
    struct buffer line;
};

static void end_line(struct text_writer *writer)
{
    text_write_safe(writer->out, buffer_text(&writer->line));
    fputc('\n', writer->out);
    writer->line.size = 0;
}

static struct short_text time_cell(const struct traced_row *row, uint64_t time)
{
    return row->latencies.count > 0 ? units_time(time) : (struct short_text){"-"};
}

static void print_row(struct text_writer *writer, const struct traced_row *row)
{
    const struct calls_record *calls = &row->calls;
    struct buffer *line = &writer->line;
    buffer_printf(line, "%12s", traced_count_text(row).text);
    if (traced_is_system_call(row))
        buffer_printf(line, " %8s", row->failures ? units_count(row->failures).text : "");
    buffer_printf(
        line, " %8s %8s %8s %8s %8s  %s", traced_rate_text(row).text,
        time_cell(row, calls->total).text, time_cell(row, traced_percentile(row, 50)).text,
        time_cell(row, traced_percentile(row, 99)).text, time_cell(row, calls->longest).text,
        short_names_get(&writer->names, calls->name));
    if (*row->errors)
        buffer_printf(line, "  %s", row->errors);
    end_line(writer);
}

static void print_tables(struct text_writer *writer)
{
    const struct traced_row *previous = NULL;
    bool has_lower_bound = false;
    VEC_EACH (row, &writer->report.rows) {
        bool system = traced_is_system_call(row);
        if (!previous || traced_is_system_call(previous) != system)
            fprintf(writer->out, "\n%12s%s %8s %8s %8s %8s %8s  %s\n", "calls",
                    system ? "   errors" : "", "calls/s", "total", "p50", "p99", "max",
                    system ? "system call" : "function");
        print_row(writer, row);
        has_lower_bound |= row->calls.flags & CALLS_ARE_LOWER_BOUND;
        previous = row;
    }
    if (!previous)
        fputs("\nNo calls were made.\n", writer->out);
    if (has_lower_bound)
        fputs("A count with >= is a lower bound.\n", writer->out);
}

static void print_untimed(struct text_writer *writer)
{
    VEC_EACH (row, &writer->report.rows) {
        if (traced_untimed(row) == 0 || (traced_is_system_call(row) && !writer->verbose))
            continue;
        buffer_printf(&writer->line, "%12s of %s not timed: %s",
                      units_count(traced_untimed(row)).text,
                      short_names_get(&writer->names, row->calls.name), traced_why_untimed(row));
        end_line(writer);
    }
}

static void print_histogram(FILE *out, const struct traced_row *row)
{
    struct histogram_bar bars[HISTOGRAM_OCTAVES];
    size_t count = histogram_bars(&row->latencies, bars);
    uint64_t tallest = 1;
    for (size_t i = 0; i < count; i++)
        tallest = MAX(tallest, bars[i].count);
    if (count > 0)
        fputs("  latency\n", out);
    for (size_t i = 0; i < count; i++) {
        int width = (int)ceil(BAR_WIDTH * (double)bars[i].count / (double)tallest);
        fprintf(out, "%12s .. %-8s %11s |%.*s\n", units_time(bars[i].low).text,
                units_time(bars[i].high).text, units_count(bars[i].count).text, width,
                "########################################");
    }
}

/* With `whole`, the callers above the direct one too, as far as the line has room. */
static void print_stacks(struct text_writer *writer, const calling_stacks *stacks, bool whole)
{
    const struct calls_report *report = &writer->report;
    size_t shown = whole ? SHOWN_STACKS : SHOWN_CALLERS;
    uint64_t others = 0;
    fputs(whole ? "  stacks\n" : "  callers\n", writer->out);
    for (size_t i = 0; i < stacks->count; i++) {
        node_id node = stacks->items[i].node;
        if (i >= shown && !writer->verbose) {
            others = saturating_sum(others, stacks->items[i].count);
            continue;
        }
        buffer_printf(&writer->line, "%12s %s", units_count(stacks->items[i].count).text,
                      short_names_get(&writer->names, calls_report_name(report, node)));
        for (bool fits = true; whole && fits && (node = report->tree.nodes[node].parent);) {
            const char *name = short_names_get(&writer->names, calls_report_name(report, node));
            fits = writer->verbose || writer->line.size + strlen(name) < LINE_WIDTH;
            buffer_printf(&writer->line, " <- %s", fits ? name : "...");
        }
        end_line(writer);
    }
    if (others > 0)
        fprintf(writer->out, "%12s in %zu more\n", units_count(others).text, stacks->count - shown);
}

static void print_details(struct text_writer *writer, const struct traced_row *row)
{
    buffer_add_text(&writer->line, short_names_get(&writer->names, row->calls.name));
    fputc('\n', writer->out);
    end_line(writer);
    if (!traced_is_system_call(row) || writer->verbose)
        print_histogram(writer->out, row);
    calling_stacks stacks = {0};
    calls_report_stacks(&writer->report, row, &stacks);
    if (stacks.count > 0)
        print_stacks(writer, &stacks, true);
    calling_stacks_merge(&stacks);
    if (stacks.count > 0 && !traced_is_system_call(row))
        print_stacks(writer, &stacks, false);
    VEC_FREE(&stacks);
}

static void print_listed(struct text_writer *writer, const struct listed_call *call)
{
    uint64_t since = saturating_rise(profile_origin(writer->report.profile), call->time);
    buffer_printf(&writer->line, "%12.6f %9s  %*s%s", (double)since / (double)SECOND,
                  call->duration ? units_time(call->duration).text : "-",
                  2 * (int)MIN(call->depth, DEEPEST_INDENT), "",
                  short_names_get(&writer->names, call->name));
    end_line(writer);
}

static void print_listing(struct text_writer *writer, enum disclosure disclosure)
{
    const struct listed_call *calls = writer->report.listing.items;
    size_t count = writer->report.listing.count;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && calls[end].tid == calls[first].tid)
            end++;
        /* Any thread may have inherited the title of its process. */
        const char *name = calls[first].thread_name;
        size_t shown = disclosure == DISCLOSE_ALL
                           ? strlen(name)
                           : privacy_name_length(writer->report.profile, name);
        buffer_printf(&writer->line, "%12s %9s  calls of thread %u (%.*s)", "start (s)", "duration",
                      calls[first].tid, (int)shown, name);
        fputc('\n', writer->out);
        end_line(writer);
        size_t last = writer->verbose ? end : MIN(end, first + LISTED_CALLS);
        for (size_t i = first; i < last; i++)
            print_listed(writer, &calls[i]);
        if (last < end)
            fprintf(writer->out, "%12s more are listed with -v\n", units_count(end - last).text);
    }
}

void calls_write_text(FILE *out, struct profile *profile, bool verbose, enum disclosure disclosure)
{
    struct text_writer writer = {
        .out = out, .verbose = verbose, .report = calls_report_make(profile)};
    VEC_EACH (row, &writer.report.rows)
        short_names_add(&writer.names, row->calls.name);
    char *target = privacy_fact(profile, META_TARGET, DISCLOSE_NAMES);
    buffer_printf(&writer.line, "Calls of %s in %s", target,
                  units_time(profile_duration(profile)).text);
    free(target);
    fputc('\n', out);
    end_line(&writer);
    print_tables(&writer);
    print_untimed(&writer);
    size_t functions = 0;
    size_t system_calls = 0;
    VEC_EACH (row, &writer.report.rows) {
        bool is_heavy = traced_is_system_call(row) ? system_calls++ < DETAILED_SYSTEM_CALLS
                                                   : functions++ < DETAILED_FUNCTIONS;
        if (row->calls.count > 0 && (is_heavy || verbose))
            print_details(&writer, row);
    }
    print_listing(&writer, disclosure);
    calls_report_free(&writer.report);
    short_names_free(&writer.names);
    buffer_free(&writer.line);
}

enum {
    MOST_STACKS = 100 /* of one name */
};

static void put_time(struct json_writer *json, const char *key, const struct traced_row *row,
                     uint64_t time)
{
    if (row->latencies.count > 0)
        json_put_u64(json, key, time);
    else
        json_put_null(json, key);
}

static void put_latencies(struct json_writer *json, const struct traced_row *row)
{
    put_time(json, "total", row, row->calls.total);
    put_time(json, "p50", row, traced_percentile(row, 50));
    put_time(json, "p99", row, traced_percentile(row, 99));
    put_time(json, "max", row, row->calls.longest);
    json_put_u64(json, "timed", row->latencies.count);
    if (traced_untimed(row) > 0)
        json_put_string(json, "why_untimed", traced_why_untimed(row));
    else
        json_put_null(json, "why_untimed");
    struct histogram_bar bars[HISTOGRAM_OCTAVES];
    size_t count = histogram_bars(&row->latencies, bars);
    json_open_array(json, "histogram");
    for (size_t i = 0; i < count; i++) {
        json_open_object(json, NULL);
        json_put_u64(json, "from", bars[i].low);
        json_put_u64(json, "to", bars[i].high);
        json_put_u64(json, "count", bars[i].count);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_callers(struct json_writer *json, struct calls_report *report,
                        const struct traced_row *row)
{
    calling_stacks stacks = {0};
    calls_report_stacks(report, row, &stacks);
    json_open_array(json, "stacks");
    for (size_t i = 0; i < MIN(stacks.count, MOST_STACKS); i++) {
        json_open_object(json, NULL);
        json_put_u64(json, "count", stacks.items[i].count);
        json_open_array(json, "frames");
        for (node_id node = stacks.items[i].node; node; node = report->tree.nodes[node].parent)
            json_put_string(json, NULL, calls_report_name(report, node));
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
    calling_stacks_merge(&stacks);
    json_open_array(json, "callers");
    VEC_EACH (stack, &stacks) {
        json_open_object(json, NULL);
        json_put_string(json, "name", calls_report_name(report, stack->node));
        json_put_u64(json, "count", stack->count);
        json_close_object(json);
    }
    json_close_array(json);
    VEC_FREE(&stacks);
}

static void put_row(struct json_writer *json, struct calls_report *report,
                    const struct traced_row *row)
{
    const struct calls_record *calls = &row->calls;
    json_open_object(json, NULL);
    json_put_string(json, "name", calls->name);
    json_put_string(json, "kind", traced_is_system_call(row) ? "syscall" : "function");
    json_put_u64(json, "count", calls->count);
    json_put_bool(json, "lower_bound", calls->flags & CALLS_ARE_LOWER_BOUND);
    json_put_double(json, "per_second", traced_rate(row));
    json_put_u64(json, "errors", row->failures);
    json_open_object(json, "errnos");
    for (uint32_t i = 0; i < calls->errors.count; i++)
        json_put_u64(json, errno_name(calls->errors.items[i].key).text,
                     calls->errors.items[i].count);
    json_close_object(json);
    put_latencies(json, row);
    put_callers(json, report, row);
    json_close_object(json);
}

static void put_listing(struct json_writer *json, const struct calls_report *report)
{
    uint64_t origin = profile_origin(report->profile);
    json_open_array(json, "listing");
    VEC_EACH (call, &report->listing) {
        json_open_object(json, NULL);
        json_put_string(json, "name", call->name);
        json_put_u64(json, "tid", call->tid);
        json_put_u64(json, "depth", call->depth);
        json_put_u64(json, "time", MAX(call->time, origin) - origin);
        if (call->duration > 0)
            json_put_u64(json, "duration", call->duration);
        else
            json_put_null(json, "duration");
        json_close_object(json);
    }
    json_close_array(json);
}

bool calls_write_json(FILE *out, struct profile *profile, struct error *error)
{
    struct json_writer *json = json_writer_new(out, true, error);
    if (!json)
        return false;
    struct calls_report report = calls_report_make(profile);
    json_open_object(json, NULL);
    json_put_u64(json, "elapsed", profile_duration(profile));
    json_open_array(json, "calls");
    VEC_EACH (row, &report.rows)
        put_row(json, &report, row);
    json_close_array(json);
    report_put_warnings(json, profile, DISCLOSE_NAMES);
    put_listing(json, &report);
    json_close_object(json);
    json_writer_finish(json);
    calls_report_free(&report);
    return true;
}
