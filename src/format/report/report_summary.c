#include "format/report/report_text.h"

#include "profile/model/calls.h"
#include "profile/model/weight.h"
#include "profile/query/summary.h"

enum {
    ENTRIES_SHOWN = 5,
    TITLE_WIDTH = 11,
};

/* Prints a line under a title, unless it is empty, and empties it. */
static void flush_line(FILE *out, const char *title, struct buffer *line)
{
    if (line->size > 0)
        report_comment(out, "%-*s%s", TITLE_WIDTH, title, buffer_text(line));
    line->size = 0;
}

static void add_fact(struct buffer *line, const char *before, const char *value)
{
    if (*value)
        buffer_printf(line, "%s%s%s", line->size > 0 ? ", " : "", before, value);
}

static void print_facts(FILE *out, const struct export_request *request, struct buffer *line)
{
    const struct profile *profile = request->profile;
    char *target = privacy_fact(profile, META_TARGET, request->disclosure);
    char *command = privacy_fact(profile, META_COMMAND, request->disclosure);
    add_fact(line, "", target);
    add_fact(line, "pid ", profile_meta(profile, META_PIDS));
    flush_line(out, "Target:", line);
    add_fact(line, "", command);
    flush_line(out, "Command:", line);
    add_fact(line, "", profile_meta(profile, META_HOST));
    add_fact(line, "kernel ", profile_meta(profile, META_KERNEL));
    add_fact(line, "", profile_meta(profile, META_ARCH));
    add_fact(line, "", profile_meta(profile, META_CPU_MODEL));
    add_fact(line, "CPUs: ", profile_meta(profile, META_CPU_COUNT));
    flush_line(out, "Platform:", line);
    add_fact(line, "", profile_meta(profile, META_FORMAT));
    add_fact(line, "by ", profile_meta(profile, META_RECORDER));
    add_fact(line, "started ", profile_meta(profile, META_STARTED));
    add_fact(line, "call graph ", profile_meta(profile, META_CALL_GRAPH));
    flush_line(out, "Source:", line);
    free(target);
    free(command);
}

static void print_times(FILE *out, const struct summary *summary, struct buffer *line)
{
    const struct usage *usage = &summary->usage;
    struct usage_shares shares = usage_shares(usage);
    if (summary->range.to > summary->range.from)
        buffer_add_text(line, units_time(summary->range.to - summary->range.from).text);
    if (summary->range.from > 0)
        buffer_printf(line, " (from %s on)", units_time(summary->range.from).text);
    flush_line(out, "Elapsed:", line);
    if (usage->span > 0)
        buffer_printf(line,
                      "%s, %.0f%% of one CPU; user %.0f%%, kernel %.0f%%, runnable %.0f%%, "
                      "waiting %.0f%%",
                      units_time(usage->user + usage->kernel).text, shares.cpu, shares.user,
                      shares.kernel, shares.runnable, shares.waiting);
    flush_line(out, "CPU time:", line);
    buffer_add(line, summary->verdict_line.bytes, summary->verdict_line.size);
    flush_line(out, "Verdict:", line);
}

static void print_busy_cpus(FILE *out, const struct summary *summary, struct buffer *line)
{
    uint64_t whole = 0;
    for (uint32_t level = 0; level < summary->busy_levels; level++)
        whole += summary->busy[level];
    for (uint32_t level = 0; level < summary->busy_levels; level++)
        buffer_printf(line, "%s%s%u for %.0f%%", level > 0 ? ", " : "",
                      level > 0 && summary->busy_step > 1 ? "up to " : "",
                      level * summary->busy_step, units_percent(summary->busy[level], whole));
    flush_line(out, "Busy CPUs:", line);
}

static void print_list(FILE *out, const char *title, const struct summary_list *list,
                       const struct event_record *event, uint64_t whole)
{
    for (size_t i = 0; i < MIN(list->count, (size_t)ENTRIES_SHOWN); i++) {
        const struct summary_entry *entry = &list->entries[i];
        report_comment(out, "%-*s%5.1f%% %9s  %s%s%s%s", TITLE_WIDTH, i == 0 ? title : "",
                       units_percent(entry->weight, whole), weight_text(event, entry->weight).text,
                       entry->name, *entry->detail ? " (" : "", entry->detail,
                       *entry->detail ? ")" : "");
    }
}

static void print_traced(FILE *out, const struct profile *profile, struct buffer *line)
{
    for (size_t i = 0; i < profile_traced_count(profile); i++) {
        struct calls_record calls = profile_traced(profile, i);
        buffer_printf(line, "%s: %s%s calls", calls.name,
                      calls.flags & CALLS_ARE_LOWER_BOUND ? "at least " : "",
                      units_count(calls.count).text);
        if (calls.latencies.count > 0)
            buffer_printf(line, ", %s in all, %s at most", units_time(calls.total).text,
                          units_time(calls.longest).text);
        flush_line(out, i == 0 ? "Traced:" : "", line);
    }
}

void report_print_summary(FILE *out, const struct export_request *request)
{
    static const struct event_record time = {.unit = UNIT_NANOSECONDS};
    struct summary summary = {0};
    struct buffer line = {0};
    summary_update(&summary, request->profile, &request->query);
    const struct totals *running = &summary.running;
    print_facts(out, request, &line);
    print_times(out, &summary, &line);
    print_busy_cpus(out, &summary, &line);
    print_list(out, "Hotspots:", &summary.hotspots, &running->event, running->weight);
    print_list(out, "Spinning:", &summary.spinning, &running->event, running->weight);
    print_list(out, "Waits:", &summary.waits, &time, summary.waits.weight);
    VEC_EACH (counter, &summary.counters)
        buffer_printf(&line, "%s%s %s", line.size > 0 ? "; " : "", units_count(counter->value).text,
                      counter->name);
    flush_line(out, "Counters:", &line);
    print_traced(out, request->profile, &line);
    size_t count;
    const struct notice_record *notices = profile_notices(request->profile, &count);
    for (size_t i = 0; i < count; i++) {
        char *text = privacy_notice(&notices[i], request->disclosure);
        if (notices[i].level == NOTICE_WARNING)
            report_comment(out, "%-*s%s", TITLE_WIDTH, "Warning:", text);
        free(text);
    }
    buffer_free(&line);
    summary_free(&summary);
}
