/* Traced calls as JSON. */
#include "format/report/calls.h"

#include "base/errno_name.h"
#include "format/report/report.h"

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
