/* The reports that are for people: a summary, then tables, call graphs or a comparison. */
#include "base/text.h"
#include "base/units.h"
#include "binary/elf/short_name.h"
#include "binary/symbolize/name_sink.h"
#include "format/report/coverage.h"
#include "format/report/diff.h"
#include "format/report/report.h"
#include "profile/model/calls.h"
#include "profile/model/weight.h"
#include "profile/query/command_label.h"
#include "profile/query/own_changes.h"
#include "profile/query/owners.h"
#include "profile/query/summary.h"
#include "stream/waits.h"

#include <stdarg.h>
#include <string.h>

/* The columns that say which row is which. */
struct report_columns {
    uint32_t group; /* enum group_key */
    int thread_width;
    int module_width; /* 0 if there is no such column */
    struct short_names *names;
    struct analysis *analysis; /* for the callers of unnamed functions */
};

/* What report_print_call_graph() follows. */
struct call_graph_style {
    bool upward;    /* to the callers, rather than to the callees */
    bool self_only; /* upward, from only the samples that end in the function */
    uint64_t whole; /* the weight that is 100% */
    double smallest_percent;
    uint32_t most_frames; /* in a chain, with the row's own function; 0 for no limit */
    struct short_names *names;
};

/* A longer name is printed whole, and pushes its own row to the right. */
enum {
    WIDEST_COLUMN = 28
};

/* Prints "# " and a line, made harmless. */
PRINTF_LIKE(2, 3) static void report_comment(FILE *out, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
    fputs("# ", out);
    text_write_safe(out, text);
    fputc('\n', out);
    free(text);
}

static int length_of(const char *text)
{
    int length = 0;
    for (; *text && length < WIDEST_COLUMN; length++)
        text_next_character(&text);
    return length;
}

/* All of them, so that a function has the name here that it has on the screen. */
static void learn_names(struct short_names *names, const struct profile *profile)
{
    for (function_id id = 1; id <= profile_function_count(profile); id++)
        short_names_add(names, profile_function(profile, id)->name);
}

static void add_named_caller(struct buffer *out, const struct report_columns *columns,
                             function_id function)
{
    struct owner caller = analysis_named_caller(columns->analysis, function);
    const struct profile *profile = analysis_profile(columns->analysis);
    if (caller.function)
        buffer_printf(
            out, " (%s %s)", owner_place_words(caller),
            short_names_get(columns->names, profile_function(profile, caller.function)->name));
}

/* Columns wide enough for most rows of a table. */
static struct report_columns report_measure(struct table table, uint32_t group,
                                            struct short_names *names, struct analysis *analysis)
{
    struct report_columns columns = {group, .names = names, .analysis = analysis};
    bool only_modules = !(group & (GROUP_FUNCTION | GROUP_LINE));
    for (size_t i = 0; i < table.count; i++) {
        const struct table_row *row = &table.rows[i];
        if (group & GROUP_BY_THREADS)
            columns.thread_width = MAX(columns.thread_width, MAX(length_of(row->thread_name), 7));
        if ((group & GROUP_MODULE) && (*row->module || only_modules))
            columns.module_width = MAX(columns.module_width, MAX(length_of(row->module), 6));
    }
    return columns;
}

static void print_field(FILE *out, const char *text, int width, bool is_last)
{
    fputs("  ", out);
    text_write_safe(out, text);
    if (!is_last)
        fprintf(out, "%*s", MAX(width - length_of(text), 0), "");
}

static void print_owners(FILE *out, const struct report_columns *columns, const char *thread,
                         const char *module)
{
    bool names_follow = columns->group & (GROUP_FUNCTION | GROUP_LINE);
    if (columns->thread_width > 0)
        print_field(out, thread, columns->thread_width, !names_follow && !columns->module_width);
    if (columns->module_width > 0)
        print_field(out, module, columns->module_width, !names_follow);
}

static bool shows_lineage(uint32_t group)
{
    return (group & GROUP_PROCESS) && (group & GROUP_COMMAND);
}

/* Ends the line of headings with those of the columns. */
static void report_print_titles(FILE *out, const struct report_columns *columns)
{
    if (shows_lineage(columns->group))
        fprintf(out, " %9s %8s", "Start", "Parent");
    if (columns->group & GROUP_PROCESS)
        fprintf(out, " %8s", "Pid");
    if (columns->group & GROUP_THREAD)
        fprintf(out, " %8s", "Tid");
    print_owners(out, columns, "Command", columns->group & GROUP_FILE ? "Source file" : "Module");
    if (columns->group & (GROUP_FUNCTION | GROUP_LINE))
        fputs(columns->group & GROUP_FUNCTION ? "  Symbol" : "  Source line", out);
    fputc('\n', out);
}

/* Ends a row's line with its thread, module and name. */
static void report_print_identity(FILE *out, const struct report_columns *columns,
                                  const struct table_row *row)
{
    bool names_follow = columns->group & (GROUP_FUNCTION | GROUP_LINE);
    if (shows_lineage(columns->group))
        fprintf(out, " %9s %8s", row->started ? units_time(row->started).text : "-",
                row->parent ? units_decimal(row->parent, 0).text : "-");
    if (columns->group & GROUP_PROCESS)
        fprintf(out, " %8u", row->pid);
    if (columns->group & GROUP_THREAD)
        fprintf(out, " %8u", row->tid);
    print_owners(out, columns, row->thread_name,
                 *row->module || names_follow ? row->module : row->name);
    if (names_follow) {
        struct buffer name = {0};
        buffer_printf(&name, "  [%c] %s%s", row->flags & FRAME_KERNEL ? 'k' : '.',
                      short_names_get(columns->names, row->name),
                      row->flags & FRAME_INLINED ? " (inlined)" : "");
        add_named_caller(&name, columns, row->function);
        if (row->line > 0)
            buffer_printf(&name, "%s%s:%u", *row->name ? "  " : "", row->file, row->line);
        text_write_safe(out, buffer_text(&name));
        buffer_free(&name);
    }
    fputc('\n', out);
}

enum {
    FULL_ENTRIES = 5, /* of each list */
    BRIEF_ENTRIES = 3,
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
    if (request->full_heading || !text_equal(command, target))
        add_fact(line, "", command);
    flush_line(out, "Command:", line);
    free(target);
    free(command);
}

static void print_platform(FILE *out, const struct profile *profile, struct buffer *line)
{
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
}

static void print_times(FILE *out, const struct summary *summary, struct buffer *line)
{
    const struct usage *usage = &summary->usage;
    struct usage_shares shares = usage_rounded_shares(usage);
    if (summary->range.to > summary->range.from)
        buffer_add_text(line, units_time(summary->range.to - summary->range.from).text);
    if (summary->range.from > 0)
        buffer_printf(line, " (from %s on)", units_time(summary->range.from).text);
    if (usage->span > 0)
        buffer_printf(line,
                      "; CPU %s, %.0f%% (user %.0f%%, kernel %.0f%%); runnable %.0f%%, "
                      "waiting %.0f%%",
                      units_time(usage->user + usage->kernel).text, shares.cpu, shares.user,
                      shares.kernel, shares.runnable, shares.waiting);
    if (summary->usage.resident > 0)
        buffer_printf(line, "; RSS %s", units_bytes(summary->usage.resident).text);
    flush_line(out, "Elapsed:", line);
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

static void print_list(FILE *out, const struct profile *profile, const char *title,
                       const struct summary_list *list, const struct event_record *event,
                       uint64_t whole, size_t most)
{
    for (size_t i = 0; i < MIN(list->count, most); i++) {
        const struct summary_entry *entry = &list->entries[i];
        report_comment(out, "%-*s%5.1f%% %9s  %s%s%s%s%s%s", TITLE_WIDTH, i == 0 ? title : "",
                       units_percent(entry->weight, whole), weight_text(event, entry->weight).text,
                       entry->function ? short_name_brief(entry->name).text : entry->name,
                       *entry->detail ? " (" : "", entry->detail, *entry->detail ? ")" : "",
                       entry->owner ? " for " : "",
                       short_name_brief(profile_function(profile, entry->owner)->name).text);
    }
}

static void print_locks(FILE *out, const struct profile *profile, const struct locks *locks,
                        size_t most, struct buffer *line)
{
    VEC_EACH (thread, &locks->deadlocked) {
        buffer_printf(line, "%s %u waits for %s in ", thread->name, thread->tid, thread->lock);
        lock_party_describe(line, profile, &thread->place, FULL_ENTRIES);
        flush_line(out, thread == locks->deadlocked.items ? "Deadlock:" : "", line);
    }
    for (size_t i = 0; i < MIN(locks->list.count, most); i++) {
        const struct contended_lock *lock = &locks->list.items[i];
        buffer_printf(line, "%s, %s in ", lock->name, units_time(lock->waited).text);
        lock_party_describe(line, profile, &lock->waiter, 1);
        buffer_add_text(line, lock->holder.whole > 0 ? "; held by " : "");
        lock_party_describe(line, profile, &lock->holder, BRIEF_ENTRIES);
        flush_line(out, i == 0 ? "Locks:" : "", line);
    }
}

static void print_traced(FILE *out, const struct export_request *request, struct buffer *line)
{
    const struct profile *profile = request->profile;
    if (!request->full_heading && profile_traced_count(profile) > BRIEF_ENTRIES) {
        buffer_printf(line, "%zu functions and system calls, which --header lists",
                      profile_traced_count(profile));
        flush_line(out, "Traced:", line);
        return;
    }
    for (size_t i = 0; i < profile_traced_count(profile); i++) {
        struct calls_record calls = profile_traced(profile, i);
        buffer_printf(line, "%s: %s%s calls", short_name_brief(calls.name).text,
                      calls.flags & CALLS_ARE_LOWER_BOUND ? "at least " : "",
                      units_count(calls.count).text);
        if (calls.latencies.count > 0)
            buffer_printf(line, ", %s in all, %s at most", units_time(calls.total).text,
                          units_time(calls.longest).text);
        flush_line(out, i == 0 ? "Traced:" : "", line);
    }
}

static void print_counters(FILE *out, const struct summary *summary, struct buffer *line)
{
    VEC_EACH (counter, &summary->counters)
        buffer_printf(line, "%s%s %s", line->size > 0 ? "; " : "", units_count(counter->value).text,
                      counter->name);
    flush_line(out, "Counters:", line);
}

/* Prints what ran, the verdict, the hotspots and waits, and the warnings, as comments. */
static void report_print_summary(FILE *out, const struct export_request *request)
{
    static const struct event_record time = {.unit = UNIT_NANOSECONDS};
    struct summary summary = {0};
    struct buffer line = {0};
    summary_update(&summary, request->profile, &request->query);
    const struct totals *running = &summary.running;
    print_facts(out, request, &line);
    bool is_full = request->full_heading;
    bool has_both = summary.waits.count > 0 && summary.hotspots.count > 0;
    size_t most = is_full ? FULL_ENTRIES : has_both ? BRIEF_ENTRIES - 1 : BRIEF_ENTRIES;
    if (is_full)
        print_platform(out, request->profile, &line);
    print_times(out, &summary, &line);
    if (is_full)
        print_busy_cpus(out, &summary, &line);
    print_list(out, request->profile, "Hotspots:", &summary.hotspots, &running->event,
               running->weight, most);
    buffer_add(&line, summary.blind_spot.bytes, summary.blind_spot.size);
    flush_line(out, "Note:", &line);
    print_list(out, request->profile, "Spinning:", &summary.spinning, &running->event,
               running->weight, is_full ? most : 1);
    print_list(out, request->profile, "Waits:", &summary.waits, &time, summary.waits.weight, most);
    print_locks(out, request->profile, &summary.locks, most, &line);
    if (is_full)
        print_counters(out, &summary, &line);
    print_traced(out, request, &line);
    size_t count;
    const struct notice_record *notices = profile_notices(request->profile, &count);
    for (size_t i = 0; i < count; i++) {
        char *text = privacy_notice(&notices[i], request->disclosure);
        /* Standard error has had that on stripped files, and the health line has its extent. */
        if (notices[i].level == NOTICE_WARNING && !text_equal(notices[i].topic, TOPIC_STRIPPED))
            report_comment(out, "%-*s%s", TITLE_WIDTH, "Warning:", text);
        free(text);
    }
    buffer_free(&line);
    summary_free(&summary);
}

/*
 * A line of a call graph stands for a set of tree nodes: all the places where that chain of calls
 * occurs. Its branches are the nodes next to those, grouped by function.
 */

enum {
    MOST_LINES = 400,
    MARGIN = 12,
};

struct place {
    function_id function;
    node_id node;
    uint64_t weight;
};

struct branch {
    size_t first; /* its places */
    size_t count;
    uint64_t weight;
    uint32_t depth; /* 0 for the row itself */
    size_t indent;  /* the length of the prefix of the line above it */
    bool is_last;   /* of its siblings */
    bool continues; /* the only branch, with all of the weight: printed without a fork */
};

struct printer {
    FILE *out;
    const struct profile *profile;
    const struct tree_node *nodes;
    const struct call_graph_style *style;
    VEC(struct place) places;
    VEC(struct branch) branches; /* still to print, the next one last */
    struct buffer prefix;
};

static int compare_places(const void *first, const void *second)
{
    return COMPARE(((const struct place *)first)->function,
                   ((const struct place *)second)->function);
}

static int compare_branches(const void *first, const void *second)
{
    const struct branch *a = first;
    const struct branch *b = second;
    return a->weight != b->weight ? COMPARE(a->weight, b->weight) : COMPARE(b->first, a->first);
}

static void add_place(struct printer *printer, node_id node, uint64_t weight)
{
    VEC_PUSH(&printer->places, (struct place){printer->nodes[node].function, node, weight});
}

static void add_next_places(struct printer *printer, struct place place)
{
    const struct tree_node *node = &printer->nodes[place.node];
    if (printer->style->upward && node->parent != 0)
        add_place(printer, node->parent, place.weight);
    if (printer->style->upward)
        return;
    for (node_id child = node->first_child; child != 0; child = printer->nodes[child].next_sibling)
        add_place(printer, child, printer->nodes[child].cost.total);
}

static void fork_branch(struct printer *printer, const struct branch *from)
{
    if (from->depth + 1 == printer->style->most_frames)
        return;
    size_t first_branch = printer->branches.count;
    size_t at = printer->places.count = from->first + from->count;
    VEC_EACH (waiting, &printer->branches)
        at = printer->places.count = MAX(at, waiting->first + waiting->count);
    for (size_t i = 0; i < from->count; i++)
        add_next_places(printer, printer->places.items[from->first + i]);
    if (at == printer->places.count)
        return;
    struct place *places = printer->places.items;
    vec_sort(places + at, printer->places.count - at, sizeof *places, compare_places);
    while (at < printer->places.count) {
        struct branch branch = {
            .first = at, .depth = from->depth + 1, .indent = printer->prefix.size};
        for (; at < printer->places.count && places[at].function == places[branch.first].function;
             at++)
            branch.weight += places[at].weight;
        branch.count = at - branch.first;
        branch.continues = branch.weight == from->weight && printer->prefix.size > 0;
        if (branch.weight > 0 &&
            units_percent(branch.weight, printer->style->whole) >= printer->style->smallest_percent)
            VEC_PUSH(&printer->branches, branch);
    }
    if (first_branch == printer->branches.count)
        return;
    struct branch *added = &printer->branches.items[first_branch];
    vec_sort(added, printer->branches.count - first_branch, sizeof *added, compare_branches);
    added->is_last = true;
}

static void print_branch(struct printer *printer, const struct branch *branch)
{
    printer->prefix.size = branch->indent;
    fprintf(printer->out, "%*s%s", MARGIN, "", buffer_text(&printer->prefix));
    if (branch->continues) {
        fprintf(printer->out, "%8s", "");
    } else {
        fprintf(printer->out, "%c--%7.2f%% ", branch->is_last ? '`' : '|',
                units_percent(branch->weight, printer->style->whole));
        buffer_add_text(&printer->prefix, branch->is_last ? "    " : "|   ");
    }
    function_id function = printer->places.items[branch->first].function;
    const char *name = profile_function(printer->profile, function)->name;
    text_write_safe(printer->out, short_names_get(printer->style->names, name));
    fputc('\n', printer->out);
}

/* Under recursion only the outermost call is a start, so that each sample counts once. */
static void find_starts(struct printer *printer, size_t count, function_id function)
{
    bool by_self = printer->style->upward && printer->style->self_only;
    bool *is_inside = xcalloc(count, sizeof *is_inside);
    for (node_id id = 0; id < count; id++) {
        const struct tree_node *node = &printer->nodes[id];
        if (node->function == function && (by_self || !is_inside[node->parent]))
            add_place(printer, id, by_self ? node->cost.self : node->cost.total);
        is_inside[id] = is_inside[node->parent] || node->function == function;
    }
    free(is_inside);
}

/* Prints the calls around a function of an analysis; for function 0, the whole tree. */
static void report_print_call_graph(FILE *out, struct analysis *analysis, function_id function,
                                    const struct call_graph_style *style)
{
    struct tree tree = analysis_tree(analysis);
    struct printer printer = {out, analysis_profile(analysis), tree.nodes, style};
    find_starts(&printer, tree.count, function);
    fork_branch(&printer, &(struct branch){.count = printer.places.count});
    size_t lines = 0;
    for (; printer.branches.count > 0 && lines < MOST_LINES; lines++) {
        struct branch branch = printer.branches.items[--printer.branches.count];
        print_branch(&printer, &branch);
        fork_branch(&printer, &branch);
    }
    if (printer.branches.count > 0)
        fprintf(out, "%*s(cut after %d lines; raise --percent-limit)\n", MARGIN, "", MOST_LINES);
    if (lines > 0)
        fputc('\n', out);
    VEC_FREE(&printer.places);
    VEC_FREE(&printer.branches);
    buffer_free(&printer.prefix);
}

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

/* For a request that has a baseline. */
static bool diff_write_text(const struct export_request *request, FILE *out, struct error *error)
{
    struct diff diff;
    if (!diff_open(&diff, request, error))
        return false;
    const struct event_record *event = &comparison_totals(diff.comparison)->event;
    struct compared_table compared = comparison_table(diff.comparison);
    struct short_names names = {0};
    learn_names(&names, request->profile);
    struct report_columns columns =
        report_measure(compared.table, query_group(&request->query), &names, diff.after);
    print_heading(out, &diff);
    fprintf(out, "#%10s %10s %19s  ", "Before", "After", "Change in self");
    if (!request->self_only)
        fprintf(out, " %19s  ", "With children");
    report_print_titles(out, &columns);
    size_t leaders = 0;
    size_t *order = own_changes_first(diff.comparison, diff.after, &leaders);
    for (size_t place = 0; place < compared.table.count; place++) {
        size_t i = request->self_only ? place : order[place];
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
    free(order);
    short_names_free(&names);
    diff_close(&diff);
    return true;
}

/* Lighter rows and branches get no call graph, as in perf. */
#define SMALLEST_GRAPH_PERCENT 0.5

enum {
    MOST_GRAPHS = 500
};

struct report {
    FILE *out;
    const struct export_request *request;
    struct query query;
    struct analysis *analysis;
    struct analysis *of_thread; /* for the call graph under a row of one thread or process */
    struct short_names names;
};

static void print_health(FILE *out, const struct totals *totals)
{
    struct buffer line = {0};
    struct short_text stacks = coverage_of_stacks(totals);
    struct short_text names = coverage_of_names(totals);
    if (*stacks.text)
        buffer_printf(&line, "stacks %s complete, ", stacks.text);
    if (*names.text)
        buffer_printf(&line, "names %s, ", names.text);
    if (totals->lacks_script > 0)
        buffer_printf(&line, "script frames unknown %s, ",
                      units_share(totals->lacks_script, totals->samples).text);
    if (totals->unsampled > 0)
        buffer_printf(&line, "%s not sampled, ", units_time(totals->unsampled).text);
    if (line.size > 0 || totals->lost > 0)
        report_comment(out, "Health: %slost %s", buffer_text(&line),
                       units_count(totals->lost).text);
    buffer_free(&line);
}

static void print_event_heading(const struct report *report, const struct totals *totals)
{
    FILE *out = report->out;
    const struct event_record *event = &totals->event;
    struct buffer line = {0};
    buffer_printf(&line, "Event '%s': ", event->name);
    if (event->flags & EVENT_HAS_COUNTS)
        buffer_printf(&line, "%s samples, ", units_count(totals->samples).text);
    buffer_printf(&line, "weight %s",
                  weight_is_time(event) ? weight_text(event, totals->weight).text
                                        : weight_exact(event, totals->weight).text);
    if (!weight_is_time(event) && *event->unit && strcmp(event->unit, UNIT_COUNT) != 0)
        buffer_printf(&line, " %s", event->unit);
    if (totals->weight < totals->unfiltered)
        buffer_printf(&line, " (filtered to %s of %s)",
                      units_share(totals->weight, totals->unfiltered).text,
                      weight_text(event, totals->unfiltered).text);
    report_comment(out, "%s", buffer_text(&line));
    buffer_free(&line);
    print_health(out, totals);
    if (totals->inferred && (report->request->call_graphs || !query_is_plain(&report->query)))
        report_comment(out, "The file has no stacks: call graphs and filters use inferred ones.");
}

/* NULL if the query has no room for the filters that pick the row's threads. */
static struct analysis *analysis_of_row(struct report *report, const struct table_row *row)
{
    uint32_t group = query_group(&report->request->query);
    if (!(group & GROUP_BY_THREADS))
        return report->analysis;
    struct query query = report->query;
    struct short_text pid = units_decimal(row->pid, 0);
    struct short_text tid = units_decimal(row->tid, 0);
    bool by_name = !(group & GROUP_COMMAND) &&
                   ((group & GROUP_THREAD_NAME) || ((group & GROUP_THREAD) && row->tid == 0));
    query.group = 0;
    if ((by_name &&
         !query_add_filter(&query, (struct filter){FILTER_THREAD_NAMES, row->thread_name})) ||
        ((group & GROUP_PROCESS) &&
         !query_add_filter(&query, (struct filter){FILTER_PIDS, pid.text})) ||
        ((group & GROUP_THREAD) &&
         !query_add_filter(&query, (struct filter){FILTER_TIDS, tid.text})))
        return NULL;
    analysis_update(report->of_thread, &query);
    return report->of_thread;
}

static void print_graph(struct report *report, const struct table_row *row)
{
    const struct export_request *request = report->request;
    struct call_graph_style style = {
        .upward = row->function != 0 && (request->inverted || request->self_only),
        .self_only = request->self_only,
        .whole = analysis_totals(report->analysis)->weight,
        .smallest_percent =
            request->percent_limit > 0 ? request->percent_limit : SMALLEST_GRAPH_PERCENT,
        .most_frames = request->graph_depth,
        .names = &report->names,
    };
    uint32_t group = query_group(&request->query);
    if ((group & GROUP_LINE) || ((group & GROUP_MODULE) && row->function == 0) ||
        units_percent(row->cost.total, style.whole) < style.smallest_percent)
        return;
    struct analysis *analysis = analysis_of_row(report, row);
    if (analysis)
        report_print_call_graph(report->out, analysis, row->function, &style);
}

/* Those that were there from the start keep the table's order. */
static int compare_starts(const void *first, const void *second)
{
    const struct table_row *a = *(const struct table_row *const *)first;
    const struct table_row *b = *(const struct table_row *const *)second;
    return a->started != b->started ? COMPARE(a->started, b->started) : COMPARE(a, b);
}

/* Rows in order of start do not lead with the answer, so this does. */
static void print_costliest(FILE *out, struct table table, const struct totals *totals)
{
    if (table.count < 2)
        return;
    const struct table_row *row = &table.rows[0];
    char *program =
        xstrndup(row->thread_name, *row->command ? strcspn(row->command, " ") : SIZE_MAX);
    report_comment(out, "Costliest: %s, pid %u, %s",
                   command_label(text_base_name(program), row->command).text, row->pid,
                   units_share(row->cost.self, totals->weight).text);
    free(program);
}

static void print_table(struct report *report, const struct totals *totals)
{
    const struct export_request *request = report->request;
    FILE *out = report->out;
    bool has_counts = totals->event.flags & EVENT_HAS_COUNTS;
    struct report_columns columns =
        report_measure(analysis_table(report->analysis), query_group(&request->query),
                       &report->names, report->analysis);
    learn_names(&report->names, request->profile);
    bool by_start = columns.group == (GROUP_PROCESS | GROUP_COMMAND);
    if (by_start)
        print_costliest(out, analysis_table(report->analysis), totals);
    fprintf(out, "#\n#%s%9s %10s%s", request->self_only ? "" : " Children", "Self",
            weight_is_time(&totals->event) ? "Self time" : "Self cost",
            has_counts ? "    Samples" : "");
    report_print_titles(out, &columns);
    report_rows rows = {0};
    /* Every wait has the same few functions of the kernel and libc in it. */
    bool is_of_waits =
        totals->event.kind == EVENT_WAIT || text_equal(totals->event.name, EVENT_NAME_BLAME);
    report_choose_rows(request, report->analysis, request->self_only || is_of_waits, &rows);
    if (by_start)
        VEC_SORT(&rows, compare_starts);
    for (size_t i = 0; i < rows.count; i++) {
        const struct cost *cost = &rows.items[i]->cost;
        if (request->self_only && cost->self == 0 && cost->self_samples == 0)
            continue;
        fputc(' ', out);
        if (!request->self_only)
            fprintf(out, "%8.2f%%", units_percent(cost->total, totals->weight));
        fprintf(out, "%8.2f%% %10s", units_percent(cost->self, totals->weight),
                weight_text(&totals->event, cost->self).text);
        if (has_counts)
            fprintf(out, " %10s", units_decimal(cost->self_samples, 0).text);
        report_print_identity(out, &columns, rows.items[i]);
        if (request->call_graphs && i < MOST_GRAPHS)
            print_graph(report, rows.items[i]);
    }
    VEC_FREE(&rows);
}

static bool write_text(const struct export_request *request, FILE *out, struct error *error)
{
    if (request->baseline)
        return diff_write_text(request, out, error);
    report_event_ids events = {0};
    if (!report_events(request, &events, error))
        return false;
    report_print_summary(out, request);
    struct report report = {out, request, .analysis = analysis_new(request->profile),
                            .of_thread = analysis_new(request->profile)};
    VEC_EACH (event, &events) {
        report.query = report_query(request, *event);
        report.query.charges_waiters = true;
        analysis_update(report.analysis, &report.query);
        const struct totals *totals = analysis_totals(report.analysis);
        if (event != events.items && totals->unfiltered == 0 &&
            text_equal(totals->event.name, EVENT_NAME_BLAME))
            continue;
        if (event != events.items)
            fputs("#\n", out);
        print_event_heading(&report, totals);
        if (request->heading_only)
            continue;
        if (totals->weight > 0 || totals->samples > 0)
            print_table(&report, totals);
        else
            report_comment(out, "This event has no samples%s.",
                           totals->unfiltered > 0 ? " that pass the filters" : "");
    }
    short_names_free(&report.names);
    analysis_free(report.analysis);
    analysis_free(report.of_thread);
    VEC_FREE(&events);
    return true;
}

const struct format text_report_format = {
    .name = "text",
    .description = "text report",
    .extension = ".txt",
    .compares = true,
    .write = write_text,
};
