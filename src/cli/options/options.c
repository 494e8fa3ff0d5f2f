#include "cli/options/options.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "perf/rings.h"
#include "stream/heap.h"
#include "stream/waits.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct choice {
    const char *word;
    uint32_t value;
};

static void *field_of(struct settings *settings, const struct option_spec *option)
{
    return (char *)settings + option->field;
}

static bool refuse(const struct option_spec *option, const char *value, const char *wanted,
                   struct error *error)
{
    if (option->letter)
        return FAIL_USAGE(error, "-%c cannot be '%s'; give %s", option->letter, value, wanted);
    return FAIL_USAGE(error, "--%s cannot be '%s'; give %s", option->name, value, wanted);
}

/* Looks up the word at the start of a comma-separated list. The choices end with a NULL word. */
static const struct choice *choose(const struct choice *choices, const char *list)
{
    size_t length = strcspn(list, ",");
    for (; choices->word; choices++) {
        if (strlen(choices->word) == length && memcmp(choices->word, list, length) == 0)
            return choices;
    }
    return NULL;
}

/* Parses a plain decimal number that is followed by `ending`; returns NULL or what comes next. */
static const char *parse_decimal(const char *text, const char *ending, double *value)
{
    size_t length = strspn(text, "0123456789.");
    char *end;
    *value = strtod(text, &end);
    return length > 0 && end == text + length && strchr(ending, *end) ? end : NULL;
}

static bool scale_time(double value, uint64_t unit, uint64_t *nanoseconds)
{
    double scaled = value * (double)unit + 0.5;
    if (scaled >= (double)(UINT64_MAX / 4))
        return false;
    *nanoseconds = (uint64_t)scaled;
    return true;
}

static bool parse_size(const char *text, uint64_t *bytes)
{
    static const char suffixes[] = "BKMG";
    char *end;
    *bytes = strtoull(text, &end, 10);
    const char *suffix = *end ? strchr(suffixes, toupper((unsigned char)*end++)) : suffixes;
    if (!isdigit((unsigned char)text[0]) || !suffix || *end != '\0')
        return false;
    return !__builtin_mul_overflow(*bytes, (uint64_t)1 << (10 * (suffix - suffixes)), bytes);
}

void settings_add_word(struct settings *settings, struct word_list *list, const char *word)
{
    /* The room doubles whenever the count reaches a power of two. */
    const char **items = (const char **)list->items;
    if ((list->count & (list->count - 1)) == 0) {
        items = arena_alloc(&settings->storage, (2 * list->count + 1) * sizeof *items);
        for (size_t i = 0; i < list->count; i++)
            items[i] = list->items[i];
    }
    items[list->count] = word;
    *list = (struct word_list){items, list->count + 1};
}

/* The setters share a signature, and few need all of it. Each refuses a bad value. */
#define SETTER(name)                                                                               \
    static bool name(__attribute__((unused)) struct settings *settings,                            \
                     __attribute__((unused)) const struct option_spec *option,                     \
                     __attribute__((unused)) const char *value,                                    \
                     __attribute__((unused)) struct error *error)

/* For options that are accepted so that perf's command lines work. */
SETTER(set_nothing)
{
    return true;
}

SETTER(set_true)
{
    *(bool *)field_of(settings, option) = true;
    return true;
}

SETTER(set_false)
{
    *(bool *)field_of(settings, option) = false;
    return true;
}

SETTER(set_text)
{
    *(const char **)field_of(settings, option) = value;
    return true;
}

/* Into a string: a directory that exists. */
SETTER(set_folder)
{
    struct stat status;
    if (stat(value, &status) != 0 || !S_ISDIR(status.st_mode))
        return refuse(option, value, "a directory that exists", error);
    return set_text(settings, option, value, error);
}

/* Into a string: a repeated option makes a comma-separated list. */
SETTER(set_joined)
{
    const char **list = field_of(settings, option);
    if (value[0] == '\0')
        return refuse(option, value, option->argument, error);
    char *joined = *list ? xasprintf("%s,%s", *list, value) : xstrdup(value);
    *list = arena_strdup(&settings->storage, joined);
    free(joined);
    return true;
}

/* Into a struct word_list: appends. */
SETTER(set_word)
{
    if (value[0] == '\0')
        return refuse(option, value, option->argument, error);
    settings_add_word(settings, field_of(settings, option), value);
    return true;
}

/* Some events come with a mode, and are not the kernel's to sample. */
SETTER(set_event)
{
    bool is_of_heap = heap_event_named(value) != HEAP_EVENT_COUNT;
    if (!is_of_heap && !text_equal(value, EVENT_NAME_BLAME))
        return set_word(settings, option, value, error);
    settings->request.query.event = arena_strdup(&settings->storage, value);
    if (settings->capture.mode == CAPTURE_CPU)
        settings->capture.mode = is_of_heap ? CAPTURE_HEAP : CAPTURE_OFFCPU;
    return true;
}

/* Into a struct word_list: appends a LEFT=RIGHT. */
SETTER(set_pair)
{
    if (value[0] == '\0' || !strchr(value + 1, '='))
        return refuse(option, value, option->argument, error);
    return set_word(settings, option, value, error);
}

/* Into a uint64_t: at least 1. */
SETTER(set_u64)
{
    uint64_t *number = field_of(settings, option);
    return (text_to_u64(value, number) && *number > 0 && *number <= INT64_MAX) ||
           refuse(option, value, "a whole number above 0", error);
}

/* Into a uint32_t: at least 1. */
SETTER(set_u32)
{
    uint64_t number;
    if (!text_to_u64(value, &number) || number == 0 || number > INT32_MAX)
        return refuse(option, value, "a whole number from 1 to 2147483647", error);
    *(uint32_t *)field_of(settings, option) = (uint32_t)number;
    return true;
}

/* Into a uint64_t: from bytes with an optional K, M or G. */
SETTER(set_size)
{
    uint64_t *bytes = field_of(settings, option);
    return (parse_size(value, bytes) && *bytes >= MIB) ||
           refuse(option, value, "a size of at least 1M, such as 256M or 2G", error);
}

/* Into a uint64_t: in nanoseconds. */
SETTER(set_seconds)
{
    double seconds;
    uint64_t *time = field_of(settings, option);
    const char *unit = parse_decimal(value, "s", &seconds);
    return (unit && strlen(unit) <= 1 && scale_time(seconds, SECOND, time) && *time > 0) ||
           refuse(option, value, "seconds above 0, such as 10 or 0.5", error);
}

/* Into a uint64_t: in nanoseconds. */
SETTER(set_milliseconds)
{
    double milliseconds;
    return (parse_decimal(value, "", &milliseconds) &&
            scale_time(milliseconds, MILLISECOND, field_of(settings, option))) ||
           refuse(option, value, "milliseconds, such as 500", error);
}

/* Into a uint64_t: in nanoseconds. */
SETTER(set_time_with_unit)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double number;
    const char *unit = parse_decimal(value, "nums", &number);
    uint64_t scale = 1;
    for (size_t i = 0; unit && i < COUNT_OF(units); i++, scale *= 1000)
        if (text_equal(unit, units[i]) && scale_time(number, scale, field_of(settings, option)))
            return true;
    return refuse(option, value, "a time with its unit, such as 200us, 5ms or 1s", error);
}

SETTER(set_percent)
{
    const char *sign = parse_decimal(value, "%", field_of(settings, option));
    return (sign && strlen(sign) <= 1) ||
           refuse(option, value, "a percentage, such as 5 or 0.5", error);
}

static bool is_number_list(const char *list)
{
    return isdigit((unsigned char)list[0]) && list[strspn(list, "0123456789,")] == '\0';
}

/* Adds a filter, whose kind is the option's field, to the query. */
SETTER(set_filter)
{
    struct filter filter = {.kind = (enum filter_kind)option->field, .text = value};
    if ((filter.kind == FILTER_TIDS || filter.kind == FILTER_PIDS) && !is_number_list(value))
        return refuse(option, value, "numbers with commas between them", error);
    return query_add_filter(&settings->request.query, filter) ||
           FAIL_USAGE(error, "too many filters; use at most %d", QUERY_MOST_FILTERS);
}

SETTER(set_call_graph)
{
    enum {
        SMALLEST_DUMP = 8,
    };
    static const struct choice methods[] = {
        {"auto", CALL_GRAPH_AUTO},   {"fp", CALL_GRAPH_FRAME_POINTER},
        {"dwarf", CALL_GRAPH_DWARF}, {"libunwind", CALL_GRAPH_LIBUNWIND},
        {"lbr", CALL_GRAPH_LBR},     {NULL, 0},
    };
    const struct choice *method = choose(methods, value);
    if (!method)
        return refuse(option, value, option->argument, error);
    settings->capture.call_graph = (enum call_graph)method->value;
    settings->capture.dump_bytes = 0;
    const char *size = strchr(value, ',');
    if (!size)
        return true;
    uint64_t bytes;
    bool dumps = method->value == CALL_GRAPH_DWARF || method->value == CALL_GRAPH_LIBUNWIND;
    if (!dumps || !parse_size(size + 1, &bytes) || bytes < SMALLEST_DUMP || bytes > 64 * KIB)
        return refuse(option, value, "dwarf,BYTES with 8 to 65528 bytes", error);
    settings->capture.dump_bytes = (uint32_t)MIN((bytes + 7) / 8 * 8, LIMIT_DUMP_BYTES);
    return true;
}

SETTER(set_frequency)
{
    int64_t highest;
    if (text_equal(value, "max") &&
        file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", &highest)) {
        settings->capture.frequency = (uint32_t)highest;
        return true;
    }
    return set_u32(settings, option, value, error);
}

SETTER(set_mode)
{
    static const struct choice modes[] = {
        {"cpu", CAPTURE_CPU},   {"offcpu", CAPTURE_OFFCPU}, {"off-cpu", CAPTURE_OFFCPU},
        {"wall", CAPTURE_WALL}, {"heap", CAPTURE_HEAP},     {NULL, 0},
    };
    static const enum query_mode shown[] = {[CAPTURE_CPU] = MODE_CPU,
                                            [CAPTURE_OFFCPU] = MODE_OFFCPU,
                                            [CAPTURE_WALL] = MODE_WALL,
                                            [CAPTURE_HEAP] = MODE_DEFAULT};
    const struct choice *mode = choose(modes, value);
    if (!mode || strchr(value, ','))
        return refuse(option, value, "cpu, offcpu, wall or heap", error);
    settings->capture.mode = (enum capture_mode)mode->value;
    settings->request.query.mode = shown[mode->value];
    return true;
}

bool is_report_graph_value(const char *word)
{
    static const struct choice starts[] = {
        {"none", 0},   {"graph", 0},  {"flat", 0},   {"fractal", 0},
        {"folded", 0}, {"caller", 0}, {"callee", 0}, {NULL, 0},
    };
    return choose(starts, word) != NULL;
}

SETTER(set_report_graphs)
{
    if (value && !is_report_graph_value(value))
        return refuse(option, value, "none, caller or callee", error);
    settings->request.call_graphs = !value || !text_list_has(value, "none");
    if (value && text_list_has(value, "callee"))
        settings->request.inverted = true;
    return true;
}

SETTER(set_ring_pages)
{
    uint64_t pages = 0;
    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    if (!text_to_u64(value, &pages) && parse_size(value, &pages))
        pages = pages / page_bytes + (pages % page_bytes != 0);
    if (pages == 0 || pages > GIB / page_bytes)
        return refuse(option, value, "a number of pages, or a size such as 4M, up to 1G", error);
    settings->capture.ring_pages = 1;
    while (settings->capture.ring_pages < pages)
        settings->capture.ring_pages *= 2;
    return true;
}

SETTER(set_sort)
{
    static const struct choice keys[] = {
        {"comm", GROUP_THREAD_NAME},
        {"pid", GROUP_PROCESS},
        {"tid", GROUP_THREAD},
        {"dso", GROUP_MODULE},
        {"sym", GROUP_FUNCTION},
        {"symbol", GROUP_FUNCTION},
        {"srcline", GROUP_LINE},
        {"srcfile", GROUP_MODULE | GROUP_FILE},
        {"command", GROUP_PROCESS | GROUP_COMMAND},
        {"overhead", 0},
        {NULL, 0},
    };
    settings->request.query.group = 0;
    for (const char *rest = value;; rest++) {
        const struct choice *key = choose(keys, rest);
        if (!key)
            return refuse(option, value, "any of comm,pid,tid,dso,sym,srcline,srcfile,command",
                          error);
        settings->request.query.group |= key->value;
        rest = strchr(rest, ',');
        if (!rest)
            return true;
    }
}

/* One end of a time range, which may be left out. */
static bool parse_moment(const char *text, const char *ending, uint64_t *time)
{
    double seconds = 0;
    bool omitted = strchr(ending, text[0]) != NULL;
    return (omitted || parse_decimal(text, ending, &seconds)) && scale_time(seconds, SECOND, time);
}

SETTER(set_time_range)
{
    struct time_range *range = &settings->request.query.range;
    const char *comma = strchr(value, ',');
    bool parsed =
        comma && parse_moment(value, ",", &range->from) && parse_moment(comma + 1, "", &range->to);
    return (parsed && (comma[1] == '\0' || range->from < range->to)) ||
           refuse(option, value, "FROM,TO in seconds from the start, such as 1.5,4 or 10,", error);
}

SETTER(set_weight)
{
    settings->request.weigh_by_samples = text_equal(value, "samples");
    return settings->request.weigh_by_samples || text_equal(value, "period") ||
           refuse(option, value, "samples or period", error);
}

SETTER(set_heading_only)
{
    settings->request.full_heading = settings->request.heading_only = settings->stdio = true;
    return true;
}

SETTER(set_syntax)
{
    settings->request.intel_syntax = text_equal(value, "intel");
    return settings->request.intel_syntax || text_equal(value, "att") ||
           refuse(option, value, "att or intel", error);
}

SETTER(set_system_call_names)
{
    settings->capture.system_calls = true;
    return set_joined(settings, option, value, error);
}

SETTER(set_disclosure)
{
    settings->request.disclosure = DISCLOSE_ALL;
    return true;
}

enum {
    SAMPLING = COMMAND_TOP | COMMAND_RECORD,
    TARGETING = COMMANDS_WITH_TARGET,
    READING = COMMAND_REPORT | COMMAND_EXPORT | COMMAND_SCRIPT | COMMAND_ANNOTATE | COMMAND_DIFF,
    SHOWING = SAMPLING | READING,
    DRAWING = SAMPLING | COMMAND_REPORT | COMMAND_EXPORT | COMMAND_DIFF,
    SCREENS = COMMAND_TOP | COMMAND_REPORT | COMMAND_ANNOTATE | COMMAND_DIFF,
    WRITING = TARGETING | READING,
    EVERY = WRITING | COMMAND_LIST | COMMAND_DOCTOR | COMMAND_HELP | COMMAND_COMPLETIONS |
            COMMAND_VERSION,
};

#define AT(member) offsetof(struct settings, member)
#define CONFIG OPTION_IN_CONFIG

/* clang-format off */
static const struct option_spec options[] = {
    {"pid", 'p', "PID", TARGETING | COMMAND_DOCTOR, OPTIONS_TARGET,
     set_joined, AT(capture.target.processes), 0,
     "attach to these processes, by id or name, with commas between"},
    {"no-workers", 0, NULL, TARGETING, OPTIONS_TARGET, set_true, AT(capture.target.no_workers), 0,
     "with -p, leave out the children that already run the same program"},
    {"tid", 't', "TID", TARGETING, OPTIONS_TARGET, set_joined, AT(capture.target.threads), 0,
     "attach to these threads; of a file, show only these"},
    {"uid", 'u', "USER", TARGETING, OPTIONS_TARGET, set_text, AT(capture.target.user), 0,
     "attach to the processes that this user has now"},
    {"all-cpus", 'a', NULL, TARGETING, OPTIONS_TARGET, set_true, AT(capture.target.all_cpus), 0,
     "watch the whole system"},
    {"cpu", 'C', "CPUS", TARGETING, OPTIONS_TARGET, set_joined, AT(capture.target.cpus), 0,
     "watch these CPUs, such as 0,2-3"},
    {"cgroup", 0, "PATH", TARGETING, OPTIONS_TARGET, set_text, AT(capture.target.cgroup), 0,
     "watch one cgroup, such as a container's or a service's"},
    {"duration", 0, "SECS", TARGETING, OPTIONS_TARGET, set_seconds, AT(capture.duration), 0,
     "stop after this long"},
    {"delay", 'D', "MS", TARGETING, OPTIONS_TARGET, set_milliseconds, AT(capture.delay), 0,
     "start only after this long"},

    {"freq", 'F', "HZ", SAMPLING, OPTIONS_SAMPLING, set_frequency, AT(capture.frequency), CONFIG,
     "samples per second of CPU time, or max (default 999)"},
    {"count", 'c', "PERIOD", SAMPLING, OPTIONS_SAMPLING, set_u64, AT(capture.period), 0,
     "take a sample every PERIOD events instead"},
    {"event", 'e', "EVENT", SAMPLING, OPTIONS_SAMPLING, set_event, AT(capture.events), 0,
     "events to take, with commas between (default cpu-clock); of a file, the one to show"},
    {"mode", 0, "cpu|offcpu|wall|heap", SHOWING, OPTIONS_SAMPLING, set_mode, 0, 0,
     "time spent running, waiting, or both; or memory, by who allocated it"},
    {"every-allocation", 0, NULL, SAMPLING, OPTIONS_SAMPLING, set_true, AT(capture.every_allocation), 0,
     "with --mode heap, count all blocks rather than a sample, which is slow"},
    {"call-graph", 0, "auto|fp|dwarf|libunwind|lbr", SAMPLING | COMMAND_TRACE, OPTIONS_SAMPLING,
     set_call_graph, 0, CONFIG,
     "how to take stacks; dwarf,BYTES sets how much stack a sample copies"},
    {NULL, 'g', NULL, SAMPLING | COMMAND_TRACE, OPTIONS_SAMPLING, set_nothing, 0, 0,
     "accepted for perf's sake: stacks are always on"},
    {"mmap-pages", 'm', "PAGES", SAMPLING | COMMAND_TRACE, OPTIONS_SAMPLING,
     set_ring_pages, 0, CONFIG,
     "the size of each CPU's kernel ring, in pages or as 4M"},
    {"realtime", 'r', "PRIORITY", SAMPLING | COMMAND_TRACE, OPTIONS_SAMPLING,
     set_u32, AT(capture.realtime_priority), 0,
     "run the sampler at this SCHED_FIFO priority"},
    {"memory", 0, "SIZE", SHOWING | COMMAND_TRACE, OPTIONS_SAMPLING,
     set_size, AT(memory_cap), CONFIG,
     "past this, old detail coarsens (default 96M on the live screen, none for files)"},

    {"function", 0, "NAME", SAMPLING | COMMAND_TRACE, OPTIONS_COUNTING,
     set_word, AT(capture.functions), 0,
     "count and time the calls of NAME or MODULE:NAME; * and ? match"},
    {"syscalls", 0, NULL, SAMPLING | COMMAND_TRACE, OPTIONS_COUNTING,
     set_true, AT(capture.system_calls), 0,
     "count and time system calls"},
    {"event", 'e', "NAMES", COMMAND_TRACE, OPTIONS_COUNTING,
     set_system_call_names, AT(capture.system_call_names), 0,
     "count only these system calls, or after a ! all others; * and ? match"},
    {"listing", 0, NULL, COMMAND_TRACE, OPTIONS_COUNTING, set_true, AT(lists_calls), 0,
     "also list the calls one by one, nested, in time order"},
    {"time-filter", 0, "TIME", SAMPLING | COMMAND_TRACE, OPTIONS_COUNTING,
     set_time_with_unit, AT(capture.time_filter), 0,
     "keep only the single calls that take this long, such as 5ms"},
    {"probe-limit", 0, "N", SAMPLING | COMMAND_TRACE, OPTIONS_COUNTING,
     set_u64, AT(capture.probe_limit), CONFIG,
     "switch a probe off when it fires more often than this in a second"},
    {"event", 'e', "EVENT", COMMAND_STAT, OPTIONS_COUNTING, set_word, AT(capture.events), 0,
     "events to count in place of the usual ones, with commas between"},
    {"repeat", 'r', "N", COMMAND_STAT, OPTIONS_COUNTING, set_u32, AT(repeat), 0,
     "run the command N times, and show the spread"},
    {"detailed", 'd', NULL, COMMAND_STAT, OPTIONS_COUNTING, set_true, AT(detailed), 0,
     "also count the loads and misses of the first and the last cache"},
    {"interval-print", 'I', "MS", COMMAND_STAT, OPTIONS_COUNTING, set_milliseconds, AT(interval), 0,
     "print the counts at this interval"},
    {"field-separator", 'x', "SEP", COMMAND_STAT, OPTIONS_COUNTING, set_text, AT(separator), 0,
     "print fields with SEP between them, for scripts"},

    {"input", 'i', "FILE", READING | COMMAND_TRACE, OPTIONS_SELECTING,
     set_word, AT(arguments), 0,
     "read this file (default stacktop.prof, then perf.data)"},
    {"event", 'e', "NAME", READING, OPTIONS_SELECTING, set_text, AT(request.query.event), 0,
     "show this event"},
    {"time", 0, "FROM,TO", SHOWING | COMMAND_TRACE, OPTIONS_SELECTING,
     set_time_range, 0, 0,
     "only this range, in seconds from the start; either end may be left out"},
    {"pid", 0, "PID", READING, OPTIONS_SELECTING, set_filter, FILTER_PIDS, 0,
     "only these processes"},
    {"tid", 0, "TID", READING, OPTIONS_SELECTING, set_filter, FILTER_TIDS, 0,
     "only these threads"},
    {"comms", 0, "NAMES", SHOWING | COMMAND_TRACE, OPTIONS_SELECTING,
     set_filter, FILTER_THREAD_NAMES, 0,
     "only threads with these names"},
    {"dsos", 0, "MODULES", SHOWING, OPTIONS_SELECTING, set_filter, FILTER_MODULES, 0,
     "only samples taken in these modules"},
    {"focus", 0, "FUNCTION", SHOWING | COMMAND_TRACE, OPTIONS_SELECTING,
     set_filter, FILTER_FOCUS, 0,
     "only this function and what it calls"},
    {"leave-out", 0, "FUNCTION", SHOWING, OPTIONS_SELECTING, set_filter, FILTER_LEAVE_OUT, 0,
     "remove this function's frames, giving its own time to its callers"},
    {"drop", 0, "FUNCTION", SHOWING | COMMAND_TRACE, OPTIONS_SELECTING,
     set_filter, FILTER_DROP, 0,
     "drop the samples that pass through this function"},
    {"fold-module", 0, "MODULE", SHOWING, OPTIONS_SELECTING, set_filter, FILTER_FOLD_MODULE, 0,
     "show this module as one frame"},
    {"fold-recursion", 0, NULL, SHOWING, OPTIONS_SELECTING, set_filter, FILTER_FOLD_RECURSION, 0,
     "merge each function's calls to itself"},
    {"hide-idle", 0, NULL, SHOWING, OPTIONS_SELECTING, set_filter, FILTER_HIDE_IDLE, 0,
     "leave out idle waits, and the threads that have only those"},
    {"mine", 0, NULL, SHOWING, OPTIONS_SELECTING, set_true, AT(request.query.only_own), CONFIG,
     "give the time of libraries, runtimes and the kernel to your own code that called them"},
    {"own", 0, "PATTERN", SHOWING, OPTIONS_SELECTING, set_joined, AT(request.query.own), CONFIG,
     "count this module, source path or namespace as your own; !PATTERN as not"},
    {"hide_kernel_symbols", 'K', NULL, SHOWING, OPTIONS_SELECTING,
     set_true, AT(request.query.hide_kernel), CONFIG,
     "hide kernel frames, giving their time to the user frame that called them"},
    {"hide_user_symbols", 'U', NULL, SHOWING, OPTIONS_SELECTING,
     set_true, AT(request.query.hide_user), 0,
     "hide user frames"},
    {"inline", 0, NULL, SHOWING, OPTIONS_SELECTING, set_false, AT(request.query.hide_inlined), 0,
     "show inlined functions as frames (the default)"},
    {"no-inline", 0, NULL, SHOWING, OPTIONS_SELECTING,
     set_true, AT(request.query.hide_inlined), CONFIG,
     "give the time of inlined functions to the function that holds them"},
    {"runtime-frames", 0, NULL, SHOWING, OPTIONS_SELECTING,
     set_true, AT(request.query.show_runtime), CONFIG,
     "also show an interpreter's own C frames between script frames"},
    {"children", 0, NULL, SHOWING, OPTIONS_SELECTING, set_false, AT(request.self_only), 0,
     "show each function's time with its callees as well (the default)"},
    {"no-children", 0, NULL, SHOWING, OPTIONS_SELECTING, set_true, AT(request.self_only), CONFIG,
     "show and sort by self time alone"},
    {"symbol", 's', "FUNCTION", COMMAND_ANNOTATE, OPTIONS_SELECTING, set_text, AT(symbol), 0,
     "the function to annotate (default the hottest)"},
    {"sort", 's', "KEYS", SHOWING & ~COMMAND_ANNOTATE, OPTIONS_SELECTING, set_sort, 0, CONFIG,
     "group rows by any of comm,pid,tid,dso,sym,srcline,srcfile, or by command, with arguments"},
    {"percent-limit", 0, "PCT", SHOWING, OPTIONS_SELECTING,
     set_percent, AT(request.percent_limit), CONFIG,
     "leave out rows under this share"},
    {"symfs", 0, "DIR", SHOWING | COMMAND_TRACE | COMMAND_DOCTOR, OPTIONS_SELECTING,
     set_folder, AT(read.symfs), CONFIG,
     "look for binaries and debug files under this directory"},
    {"binary", 0, "FILE", COMMAND_TOP | READING, OPTIONS_SELECTING, set_text, AT(read.binary), 0,
     "the program that wrote a gmon.out"},
    {"source-map", 0, "FROM=TO", SCREENS, OPTIONS_SELECTING, set_pair, AT(screen.source_map), CONFIG,
     "look for source files that were under FROM in TO"},

    {"output", 'o', "FILE", WRITING, OPTIONS_OUTPUT, set_word, AT(outputs), 0,
     "write here, in the format that the extension stands for; - is standard output"},
    {"format", 0, "FORMAT", (WRITING & ~COMMAND_SCRIPT) | COMMAND_LIST, OPTIONS_OUTPUT,
     set_text, AT(format), 0,
     "the format to write, whatever the name"},
    {"arguments", 0, NULL, WRITING, OPTIONS_OUTPUT, set_disclosure, 0, 0,
     "keep command-line arguments, which may hold secrets, in reports and exports"},
    {"stdio", 0, NULL, SCREENS, OPTIONS_OUTPUT, set_true, AT(stdio), 0,
     "print text even on a terminal"},
    {"call-graph", 'g', "none|caller|callee", COMMAND_REPORT, OPTIONS_OUTPUT,
     set_report_graphs, 0, OPTION_VALUE_OPTIONAL,
     "print a call graph under each row"},
    {"max-stack", 0, "N", COMMAND_TOP | COMMAND_REPORT, OPTIONS_OUTPUT,
     set_u32, AT(request.graph_depth), 0,
     "end each chain of a printed call graph after N frames"},
    {"header", 0, NULL, SAMPLING | COMMAND_REPORT | COMMAND_EXPORT, OPTIONS_OUTPUT,
     set_true, AT(request.full_heading), CONFIG,
     "start a text report with all that is known of the run"},
    {"header-only", 0, NULL, COMMAND_REPORT, OPTIONS_OUTPUT, set_heading_only, 0, 0,
     "print that and no tables"},
    {"disassembler-style", 'M', "att|intel", SCREENS, OPTIONS_OUTPUT, set_syntax, 0, CONFIG,
     "the syntax of x86 instructions"},
    {"show-nr-samples", 'n', NULL, COMMAND_TOP | COMMAND_REPORT, OPTIONS_OUTPUT, set_nothing, 0, 0,
     "accepted for perf's sake: reports always have sample counts"},
    {"weight", 0, "period|samples", DRAWING, OPTIONS_OUTPUT, set_weight, 0, 0,
     "weigh folded text and flame graphs by the event's unit, or by sample counts"},
    {"inverted", 'G', NULL, DRAWING & ~COMMAND_RECORD, OPTIONS_OUTPUT,
     set_true, AT(request.inverted), 0,
     "put the leaves first, each with its callers"},
    {"icicle", 0, NULL, DRAWING, OPTIONS_OUTPUT, set_true, AT(request.icicle), CONFIG,
     "draw flame graphs with the root at the top"},
    {"flame", 0, NULL, DRAWING, OPTIONS_OUTPUT, set_false, AT(request.icicle), 0,
     "draw flame graphs with the root at the bottom (the default)"},
    {"title", 0, "TEXT", DRAWING, OPTIONS_OUTPUT, set_text, AT(request.title), 0,
     "the title of a flame graph"},
    {"width", 0, "PIXELS", DRAWING, OPTIONS_OUTPUT, set_u32, AT(request.width), CONFIG,
     "the width of a flame graph"},
    {"per-second", 0, NULL, COMMAND_DIFF, OPTIONS_OUTPUT, set_true, AT(request.per_second), 0,
     "compare cost per second, for runs whose lengths differ by choice"},
    {"fail-above", 0, "PCT", COMMAND_DIFF, OPTIONS_OUTPUT, set_percent, AT(fail_above), 0,
     "exit with status 3 if the whole or a function has risen by this share of the baseline"},

    {"refresh", 'd', "SECS", COMMAND_TOP, OPTIONS_SCREEN, set_seconds, AT(screen.refresh), CONFIG,
     "the time between updates of the screen"},
    {"vi", 0, NULL, SCREENS, OPTIONS_SCREEN, set_true, AT(screen.vi_keys), CONFIG,
     "move with h, j, k and l too"},
    {"ascii", 0, NULL, SCREENS, OPTIONS_SCREEN, set_true, AT(screen.ascii), CONFIG,
     "draw with ASCII alone"},
    {"palette", 0, "dark|light|colour-blind|none", SCREENS, OPTIONS_SCREEN,
     set_text, AT(screen.palette), CONFIG,
     "the colours to suit your terminal and eyes"},
    {"colour", 0, "ROLE=COLOUR", SCREENS, OPTIONS_SCREEN, set_pair, AT(screen.colours), CONFIG,
     "change one colour of the palette"},
    {"key", 0, "KEY=ACTION", SCREENS, OPTIONS_SCREEN, set_pair, AT(screen.key_bindings), CONFIG,
     "bind a key to an action"},

    {"quiet", 'q', NULL, WRITING, OPTIONS_GENERAL, set_true, AT(quiet), 0,
     "print no progress, summary or warnings"},
    {"verbose", 'v', NULL, EVERY, OPTIONS_GENERAL, set_true, AT(verbose), 0,
     "say more"},
    {"help", 'h', NULL, EVERY, OPTIONS_GENERAL, set_true, AT(help), 0,
     "show this help"},
    {"version", 0, NULL, EVERY, OPTIONS_GENERAL, set_true, AT(version), 0,
     "show the version, and the optional libraries built in"},
};
/* clang-format on */

const struct option_spec *options_all(size_t *count)
{
    *count = COUNT_OF(options);
    return options;
}

const char *option_group_title(enum option_group group)
{
    static const char *const titles[OPTION_GROUP_COUNT] = {
        [OPTIONS_TARGET] = "Target",     [OPTIONS_SAMPLING] = "Sampling",
        [OPTIONS_COUNTING] = "Counting", [OPTIONS_SELECTING] = "Selecting",
        [OPTIONS_OUTPUT] = "Output",     [OPTIONS_SCREEN] = "Screen",
        [OPTIONS_GENERAL] = "General",
    };
    return titles[group];
}

static bool is_in_scope(const struct option_spec *option, struct option_scope scope)
{
    return option->name && (option->commands & scope.commands) &&
           (option->traits & scope.traits) == scope.traits;
}

const struct option_spec *option_named(const char *name, struct option_scope scope)
{
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (is_in_scope(&options[i], scope) && text_equal(options[i].name, name))
            return &options[i];
    }
    return NULL;
}

struct nearest options_near(const char *name, struct option_scope scope)
{
    struct nearest nearest = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (is_in_scope(&options[i], scope))
            nearest_offer(&nearest, options[i].name);
    }
    return nearest;
}

const struct option_spec *option_lettered(char letter, uint32_t commands)
{
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if ((options[i].commands & commands) && options[i].letter == letter)
            return &options[i];
    }
    return NULL;
}
