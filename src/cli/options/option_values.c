#include "cli/options/option_values.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "perf/rings.h"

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

/* The setters share a signature, and few need all of it. */
#define SETTER(name)                                                                               \
    bool name(__attribute__((unused)) struct settings *settings,                                   \
              __attribute__((unused)) const struct option_spec *option,                            \
              __attribute__((unused)) const char *value,                                           \
              __attribute__((unused)) struct error *error)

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

SETTER(set_folder)
{
    struct stat status;
    if (stat(value, &status) != 0 || !S_ISDIR(status.st_mode))
        return refuse(option, value, "a directory that exists", error);
    return set_text(settings, option, value, error);
}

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

SETTER(set_word)
{
    if (value[0] == '\0')
        return refuse(option, value, option->argument, error);
    settings_add_word(settings, field_of(settings, option), value);
    return true;
}

SETTER(set_pair)
{
    if (value[0] == '\0' || !strchr(value + 1, '='))
        return refuse(option, value, option->argument, error);
    return set_word(settings, option, value, error);
}

SETTER(set_u64)
{
    uint64_t *number = field_of(settings, option);
    return (text_to_u64(value, number) && *number > 0 && *number <= INT64_MAX) ||
           refuse(option, value, "a whole number above 0", error);
}

SETTER(set_u32)
{
    uint64_t number;
    if (!text_to_u64(value, &number) || number == 0 || number > INT32_MAX)
        return refuse(option, value, "a whole number from 1 to 2147483647", error);
    *(uint32_t *)field_of(settings, option) = (uint32_t)number;
    return true;
}

SETTER(set_size)
{
    uint64_t *bytes = field_of(settings, option);
    return (parse_size(value, bytes) && *bytes >= MIB) ||
           refuse(option, value, "a size of at least 1M, such as 256M or 2G", error);
}

SETTER(set_seconds)
{
    double seconds;
    uint64_t *time = field_of(settings, option);
    const char *unit = parse_decimal(value, "s", &seconds);
    return (unit && strlen(unit) <= 1 && scale_time(seconds, SECOND, time) && *time > 0) ||
           refuse(option, value, "seconds above 0, such as 10 or 0.5", error);
}

SETTER(set_milliseconds)
{
    double milliseconds;
    return (parse_decimal(value, "", &milliseconds) &&
            scale_time(milliseconds, MILLISECOND, field_of(settings, option))) ||
           refuse(option, value, "milliseconds, such as 500", error);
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
        {"cpu", MODE_CPU}, {"offcpu", MODE_OFFCPU}, {"off-cpu", MODE_OFFCPU}, {"wall", MODE_WALL},
        {NULL, 0},
    };
    const struct choice *mode = choose(modes, value);
    if (!mode || strchr(value, ','))
        return refuse(option, value, "cpu, offcpu or wall", error);
    settings->request.query.mode = (enum query_mode)mode->value;
    settings->capture.mode = mode->value == MODE_WALL     ? CAPTURE_WALL
                             : mode->value == MODE_OFFCPU ? CAPTURE_OFFCPU
                                                          : CAPTURE_CPU;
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
        {"comm", GROUP_THREAD_NAME}, {"pid", GROUP_PROCESS},  {"tid", GROUP_THREAD},
        {"dso", GROUP_MODULE},       {"sym", GROUP_FUNCTION}, {"symbol", GROUP_FUNCTION},
        {"srcline", GROUP_LINE},     {"overhead", 0},         {NULL, 0},
    };
    settings->request.query.group = 0;
    for (const char *rest = value;; rest++) {
        const struct choice *key = choose(keys, rest);
        if (!key)
            return refuse(option, value, "any of comm,pid,tid,dso,sym,srcline", error);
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
