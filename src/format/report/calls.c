#include "format/report/calls.h"

#include "base/clock.h"
#include "base/errno_name.h"
#include "base/sums.h"
#include "base/text.h"
#include "binary/elf/short_name.h"
#include "format/privacy.h"
#include "format/report/report.h"
#include "format/report/traced.h"
#include "profile/query/longest.h"
#include "profile/query/time_of_day.h"

#include <math.h>
#include <string.h>

enum {
    SLOWEST_CALLS = 20
};

struct calls_report {
    struct profile *profile;
    const struct calls_request *request;
    traced_rows rows;
    struct longest slowest;
    timed_span_list calls; /* by thread, then in the order of their entries */
    bool lists_calls;
    struct analysis *analysis;
    event_id analysed;
    struct tree tree; /* of the latest calls_report_stacks() */
};

static uint64_t duration_of(const struct timed_span *call)
{
    return call->time.to - call->time.from;
}

static void keep_call(void *context, const struct timed_span *call)
{
    struct calls_report *report = context;
    if (duration_of(call) >= report->request->time_filter)
        VEC_PUSH(&report->calls, *call);
}

/* Gathers and sorts. The profile must not change while the report is in use. */
static struct calls_report calls_report_make(const struct calls_request *request)
{
    struct profile *profile = request->profile;
    struct calls_report report = {profile, request, .analysis = analysis_new(profile)};
    traced_rows_read(&report.rows, profile, request->query);
    longest_find(&report.slowest, profile, request->query, TIMED_CALL, SLOWEST_CALLS);
    timed_span_list *slowest = &report.slowest.rows;
    while (slowest->count > 0 && duration_of(&VEC_LAST(slowest)) < request->time_filter)
        slowest->count--;
    timed_spans_each(report.slowest.spans, TIMED_CALL, keep_call, &report);
    size_t functions = 0;
    VEC_EACH (row, &report.rows)
        functions += !traced_is_system_call(row);
    report.lists_calls = request->lists_calls || request->time_filter > 0 || functions > 1;
    return report;
}

static const char *name_of(const struct calls_report *report, const struct timed_span *call)
{
    function_id function = timed_spans_leaf(report->slowest.spans, call->stack);
    return profile_function(report->profile, function)->name;
}

static const struct thread_record *thread_of(const struct calls_report *report,
                                             const struct timed_span *call)
{
    return timed_spans_thread(report->slowest.spans, call->thread);
}

static uint32_t depth_of(const struct calls_report *report, const struct timed_span *call)
{
    uint32_t depth = 0;
    for (timed_stack at = call->stack; (at = timed_spans_parent(report->slowest.spans, at)) != 0;)
        depth++;
    return depth;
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
    struct query callers = traced_callers_query(report->profile, row, report->request->query);
    if (event != report->analysed)
        analysis_update(report->analysis, &callers);
    report->analysed = event;
    report->tree = analysis_tree(report->analysis);
    calling_stacks_find(stacks, report->analysis, row);
}

/* Releases a report. */
static void calls_report_free(struct calls_report *report)
{
    traced_rows_free(&report->rows);
    VEC_FREE(&report->calls);
    longest_free(&report->slowest);
    analysis_free(report->analysis);
}

/* How much is shown unless the user asks for everything. */
enum {
    DETAILED_FUNCTIONS = 10,
    DETAILED_SYSTEM_CALLS = 5,
    SHOWN_STACKS = 3,
    SHOWN_CALLERS = 8,
    SHOWN_SLOWEST = 3,
    SHOWN_CHILDREN = 20,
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
    if (row->narrows_count_only && row->latencies.count > 0)
        buffer_add_text(line, "  (" TRACED_COUNT_ONLY ")");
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

static void print_listed(struct text_writer *writer, const struct timed_span *call, uint32_t top)
{
    uint64_t indent = saturating_rise(top, depth_of(&writer->report, call));
    buffer_printf(&writer->line, "%12.6f %9s  %*s%s", (double)call->time.from / (double)SECOND,
                  duration_of(call) ? units_time(duration_of(call)).text : "-",
                  2 * (int)MIN(indent, DEEPEST_INDENT), "",
                  short_names_get(&writer->names, name_of(&writer->report, call)));
}

static bool lies_within(const struct timed_span *inner, const struct timed_span *outer)
{
    return inner->thread == outer->thread && inner->time.from >= outer->time.from &&
           inner->time.to <= outer->time.to;
}

/* Of many children, those that took a share of the time worth a line. */
static void print_children(struct text_writer *writer, const struct timed_span *parent)
{
    const struct calls_report *report = &writer->report;
    uint32_t top = depth_of(report, parent);
    size_t children = 0;
    size_t shown = 0;
    VEC_EACH (call, &report->calls)
        children += lies_within(call, parent) && call->stack != parent->stack;
    bool shows_all = writer->verbose || children <= SHOWN_CHILDREN;
    VEC_EACH (call, &report->calls) {
        if (!lies_within(call, parent) || call->stack == parent->stack ||
            (!shows_all && duration_of(call) < duration_of(parent) / SHOWN_CHILDREN))
            continue;
        print_listed(writer, call, top);
        end_line(writer);
        shown++;
    }
    if (shown < children)
        fprintf(writer->out, "%12s shorter ones inside it are listed with -v\n",
                units_count(children - shown).text);
}

static void print_slowest(struct text_writer *writer)
{
    const timed_span_list *slowest = &writer->report.slowest.rows;
    size_t shown = 0;
    if (slowest->count > 0)
        fprintf(writer->out, "\n%12s %9s  slowest calls\n", "start (s)", "duration");
    VEC_EACH (call, slowest) {
        bool is_inside = false;
        for (const struct timed_span *slower = slowest->items; slower < call; slower++)
            is_inside |= lies_within(call, slower);
        if (is_inside || (shown++ >= SHOWN_SLOWEST && !writer->verbose))
            continue;
        print_listed(writer, call, depth_of(&writer->report, call));
        buffer_printf(&writer->line, "  (thread %u", thread_of(&writer->report, call)->tid);
        struct short_text clock = time_of_day(writer->report.profile, call->time.from);
        buffer_printf(&writer->line, "%s%s)", *clock.text ? " at " : "", clock.text);
        end_line(writer);
        print_children(writer, call);
    }
}

static void print_listing(struct text_writer *writer, enum disclosure disclosure)
{
    const struct timed_span *calls = writer->report.calls.items;
    size_t count = writer->report.lists_calls ? writer->report.calls.count : 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && calls[end].thread == calls[first].thread)
            end++;
        /* Any thread may have inherited the title of its process. */
        const struct thread_record *thread = thread_of(&writer->report, &calls[first]);
        size_t shown = disclosure == DISCLOSE_ALL
                           ? strlen(thread->name)
                           : privacy_name_length(writer->report.profile, thread->name);
        buffer_printf(&writer->line, "%12s %9s  calls of thread %u (%.*s)", "start (s)", "duration",
                      thread->tid, (int)shown, thread->name);
        fputc('\n', writer->out);
        end_line(writer);
        size_t last = writer->verbose ? end : MIN(end, first + LISTED_CALLS);
        for (size_t i = first; i < last; i++) {
            print_listed(writer, &calls[i], 0);
            end_line(writer);
        }
        if (last < end)
            fprintf(writer->out, "%12s more are listed with -v\n", units_count(end - last).text);
    }
}

void calls_write_text(FILE *out, const struct calls_request *request)
{
    struct profile *profile = request->profile;
    bool verbose = request->verbose;
    struct text_writer writer = {
        .out = out, .verbose = verbose, .report = calls_report_make(request)};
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
    print_slowest(&writer);
    print_listing(&writer, request->disclosure);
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
    json_put_bool(json, "only_count_filtered", row->narrows_count_only);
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

static void put_call(struct json_writer *json, const struct calls_report *report,
                     const struct timed_span *call, const char *start)
{
    json_open_object(json, NULL);
    json_put_string(json, "name", name_of(report, call));
    json_put_u64(json, "tid", thread_of(report, call)->tid);
    json_put_u64(json, "depth", depth_of(report, call));
    json_put_u64(json, start, call->time.from);
    if (duration_of(call) > 0)
        json_put_u64(json, "duration", duration_of(call));
    else
        json_put_null(json, "duration");
    json_close_object(json);
}

static void put_single_calls(struct json_writer *json, const struct calls_report *report)
{
    json_open_array(json, "slowest");
    VEC_EACH (call, &report->slowest.rows)
        put_call(json, report, call, "start");
    json_close_array(json);
    json_open_array(json, "listing");
    for (size_t i = 0; report->lists_calls && i < report->calls.count; i++)
        put_call(json, report, &report->calls.items[i], "time");
    json_close_array(json);
}

bool calls_write_json(FILE *out, const struct calls_request *request, struct error *error)
{
    struct profile *profile = request->profile;
    struct json_writer *json = json_writer_new(out, true, error);
    if (!json)
        return false;
    struct calls_report report = calls_report_make(request);
    json_open_object(json, NULL);
    json_put_u64(json, "elapsed", profile_duration(profile));
    json_open_array(json, "calls");
    VEC_EACH (row, &report.rows)
        put_row(json, &report, row);
    json_close_array(json);
    report_put_warnings(json, profile, DISCLOSE_NAMES);
    put_single_calls(json, &report);
    json_close_object(json);
    json_writer_finish(json);
    calls_report_free(&report);
    return true;
}
