#include "format/io/json_writer.h"
#include "format/report/diff.h"
#include "format/report/report.h"
#include "profile/query/locks.h"
#include "profile/query/longest.h"
#include "profile/query/verdict.h"

enum {
    LONGEST_WAITS = 20
};

static void put_threads(struct json_writer *json, struct analysis *analysis)
{
    size_t count;
    const struct thread_share *shares = analysis_threads(analysis, &count);
    json_open_array(json, "threads");
    for (size_t i = 0; i < count; i++) {
        json_open_object(json, NULL);
        json_put_u64(json, "pid", shares[i].thread.pid);
        json_put_u64(json, "tid", shares[i].thread.tid);
        json_put_string(json, "name", shares[i].thread.name);
        json_put_decimal(json, "weight", shares[i].weight,
                         analysis_totals(analysis)->event.decimals);
        json_put_u64(json, "samples", shares[i].samples);
        json_close_object(json);
    }
    json_close_array(json);
}

/* The fields that say which row this is. */
static void put_identity(struct json_writer *json, const struct table_row *row, uint32_t group)
{
    char *name = report_row_name(row);
    json_put_string(json, "name", name);
    free(name);
    json_put_string(json, "module", row->module);
    if (group & GROUP_BY_THREADS)
        json_put_string(json, "thread", row->thread_name);
    if (group & (GROUP_PROCESS | GROUP_THREAD))
        json_put_u64(json, "pid", row->pid);
    if ((group & GROUP_PROCESS) && (group & GROUP_COMMAND)) {
        json_put_u64(json, "parent", row->parent);
        json_put_u64(json, "start", row->started);
    }
    if (group & GROUP_THREAD)
        json_put_u64(json, "tid", row->tid);
    if (group & GROUP_LINE) {
        json_put_string(json, "file", row->file);
        json_put_u64(json, "line", row->line);
    }
    if (row->flags & FRAME_KERNEL)
        json_put_bool(json, "kernel", true);
    if (row->flags & FRAME_INLINED)
        json_put_bool(json, "inlined", true);
}

static void put_row(struct json_writer *json, const struct table_row *row, uint32_t group,
                    uint32_t decimals)
{
    json_open_object(json, NULL);
    put_identity(json, row, group);
    json_put_decimal(json, "self", row->cost.self, decimals);
    json_put_decimal(json, "total", row->cost.total, decimals);
    json_put_u64(json, "self_samples", row->cost.self_samples);
    json_put_u64(json, "total_samples", row->cost.total_samples);
    json_close_object(json);
}

static void put_event(struct json_writer *json, const struct export_request *request,
                      struct analysis *analysis)
{
    const struct totals *totals = analysis_totals(analysis);
    json_open_object(json, NULL);
    json_put_string(json, "name", totals->event.name);
    json_put_string(json, "unit", totals->event.unit);
    json_put_u64(json, "samples", totals->samples);
    json_put_decimal(json, "weight", totals->weight, totals->event.decimals);
    json_put_u64(json, "lost", totals->lost);
    if (totals->samples > 0)
        json_put_u64(json, "truncated", totals->truncated);
    else
        json_put_decimal(json, "truncated", totals->cut_weight, totals->event.decimals);
    json_put_u64(json, "kernel_only", totals->kernel_only);
    json_put_u64(json, "unnamed", totals->unnamed);
    json_put_u64(json, "unsampled", totals->unsampled);
    json_put_bool(json, "has_counts", totals->event.flags & EVENT_HAS_COUNTS);
    json_put_bool(json, "inferred", totals->inferred);
    put_threads(json, analysis);
    report_rows rows = {0};
    report_choose_rows(request, analysis, true, &rows);
    json_open_array(json, "functions");
    VEC_EACH (row, &rows)
        put_row(json, *row, query_group(&request->query), totals->event.decimals);
    json_close_array(json);
    VEC_FREE(&rows);
    json_close_object(json);
}

static void put_usage(struct json_writer *json, const struct profile *profile,
                      struct time_range range)
{
    struct usage usage = profile_usage(profile, range);
    json_put_u64(json, "origin", profile_origin(profile));
    json_put_u64(json, "elapsed", range.to - range.from);
    if (usage.span > 0) {
        json_put_u64(json, "user", usage.user);
        json_put_u64(json, "system", usage.kernel);
        json_put_u64(json, "runnable", usage.runnable);
        json_put_u64(json, "waiting", usage.waiting);
        json_put_u64(json, "resident", usage.resident);
        json_put_string(json, "verdict", verdict_name(verdict_of(&usage)));
    }
    json_open_array(json, "counters");
    for (size_t i = 0; i < profile_counter_count(profile); i++) {
        struct counter_sum counter = profile_counter(profile, i, range);
        json_open_object(json, NULL);
        json_put_string(json, "name", counter.name);
        json_put_u64(json, "value", counter.value);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_stack(struct json_writer *json, const char *key, const struct profile *profile,
                      const function_path *path)
{
    json_open_array(json, key);
    VEC_EACH (function, path)
        json_put_string(json, NULL, profile_function(profile, *function)->name);
    json_close_array(json);
}

static void put_locks(struct json_writer *json, const struct export_request *request)
{
    struct locks locks = {0};
    locks_find(&locks, request->profile, &request->query);
    json_open_array(json, "locks");
    VEC_EACH (lock, &locks.list) {
        json_open_object(json, NULL);
        json_put_string(json, "name", lock->name);
        json_put_u64(json, "waited", lock->waited);
        json_put_u64(json, "waits", lock->waits);
        put_stack(json, "waiter", request->profile, &lock->waiter.stack);
        put_stack(json, "holder", request->profile, &lock->holder.stack);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "deadlocked");
    VEC_EACH (thread, &locks.deadlocked) {
        json_open_object(json, NULL);
        json_put_u64(json, "tid", thread->tid);
        json_put_string(json, "lock", thread->lock);
        put_stack(json, "stack", request->profile, &thread->place.stack);
        json_close_object(json);
    }
    json_close_array(json);
    locks_free(&locks);
}

static void put_longest(struct json_writer *json, const struct export_request *request)
{
    struct longest longest = {0};
    function_path path = {0};
    longest_find(&longest, request->profile, &request->query, TIMED_WAIT, LONGEST_WAITS);
    json_open_array(json, "longest");
    VEC_EACH (wait, &longest.rows) {
        json_open_object(json, NULL);
        json_put_u64(json, "start", wait->time.from);
        json_put_u64(json, "duration", wait->time.to - wait->time.from);
        json_put_u64(json, "tid", timed_spans_thread(longest.spans, wait->thread)->tid);
        timed_spans_path(longest.spans, wait->stack, &path);
        put_stack(json, "stack", request->profile, &path);
        json_close_object(json);
    }
    json_close_array(json);
    VEC_FREE(&path);
    longest_free(&longest);
}

static void put_facts(struct json_writer *json, const struct export_request *request)
{
    size_t count;
    const struct meta_record *metas = profile_metas(request->profile, &count);
    json_open_object(json, "meta");
    for (size_t i = 0; i < count; i++) {
        char *value = privacy_fact(request->profile, metas[i].key, request->disclosure);
        json_put_string(json, metas[i].key, value);
        free(value);
    }
    json_close_object(json);
}

void report_put_warnings(struct json_writer *json, const struct profile *profile,
                         enum disclosure disclosure)
{
    size_t count = 0;
    const struct notice_record *notices = profile_notices(profile, &count);
    json_open_array(json, "warnings");
    for (size_t i = 0; i < count; i++) {
        char *text = privacy_notice(&notices[i], disclosure);
        if (notices[i].level == NOTICE_WARNING)
            json_put_string(json, NULL, text);
        free(text);
    }
    json_close_array(json);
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
        put_identity(json, &compared.table.rows[i], query_group(&request->query));
        put_change(json, &compared.changes[i].self, totals->event.decimals);
        json_open_object(json, "total");
        put_change(json, &compared.changes[i].total, totals->event.decimals);
        json_close_object(json);
        json_close_object(json);
    }
    json_close_array(json);
}

static bool diff_write_json(const struct export_request *request, FILE *out, struct error *error)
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

static bool write_json(const struct export_request *request, FILE *out, struct error *error)
{
    if (request->baseline)
        return diff_write_json(request, out, error);
    report_event_ids events = {0};
    if (!report_events(request, &events, error))
        return false;
    struct json_writer *json = json_writer_new(out, true, error);
    if (!json) {
        VEC_FREE(&events);
        return false;
    }
    struct analysis *analysis = analysis_new(request->profile);
    json_open_object(json, NULL);
    json_open_array(json, "events");
    VEC_EACH (event, &events) {
        struct query query = report_query(request, *event);
        analysis_update(analysis, &query);
        put_event(json, request, analysis);
    }
    json_close_array(json);
    put_usage(json, request->profile, query_range(&request->query, request->profile));
    put_locks(json, request);
    put_longest(json, request);
    put_facts(json, request);
    report_put_warnings(json, request->profile, request->disclosure);
    json_close_object(json);
    json_writer_finish(json);
    analysis_free(analysis);
    VEC_FREE(&events);
    return true;
}

const struct format json_report_format = {
    .name = "json",
    .description = "JSON report",
    .extension = ".json",
    .compares = true,
    .write = write_json,
};
