/* stacktop list: the events that work here. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/outputs.h"
#include "format/io/json_writer.h"
#include "perf/counter_set.h"
#include "perf/events/catalog.h"

#include <fnmatch.h>

static const struct family {
    const char *name;
    const char *short_name; /* perf's word for it */
    const char *title;
} families[FAMILY_COUNT] = {
    [FAMILY_HARDWARE] = {"hardware", "hw", "Hardware events"},
    [FAMILY_SOFTWARE] = {"software", "sw", "Software events"},
    [FAMILY_CACHE] = {"cache", "hwcache", "Cache events"},
    [FAMILY_PMU] = {"pmu", "pmu", "Events of the kernel's PMUs"},
    [FAMILY_VENDOR] = {"vendor", "pfm", "Vendor events"},
    [FAMILY_TRACEPOINT] = {"tracepoint", "tracepoints", "Tracepoints"},
};

enum {
    DESCRIPTION_COLUMN = 32
};

struct listing {
    struct word_list patterns;
    struct event_list sources;
    struct event_catalog catalog; /* what is to be shown */
    bool has_hardware;
};

static bool name_matches(const char *pattern, const char *name)
{
    if (!name)
        return false;
    return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
                                   : strcasestr(name, pattern) != NULL;
}

static bool pattern_selects(const char *pattern, const struct catalog_entry *entry)
{
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        if (text_equal(pattern, families[i].name) || text_equal(pattern, families[i].short_name))
            return entry->family == i;
    return name_matches(pattern, entry->name) || name_matches(pattern, entry->alias);
}

static bool is_selected(const struct listing *listing, const struct catalog_entry *entry)
{
    for (size_t i = 0; i < listing->patterns.count; i++)
        if (pattern_selects(listing->patterns.items[i], entry))
            return true;
    return listing->patterns.count == 0;
}

static bool can_count(const char *name)
{
    struct event_list events = {0};
    struct error ignored = {0};
    bool works = event_list_parse(&events, name, &ignored) &&
                 counter_try(&events.items[0]) == COUNTER_COUNTED;
    event_list_free(&events);
    return works;
}

static bool works_here(const struct listing *listing, const struct catalog_entry *entry)
{
    /* Closing a tracepoint takes the kernel tens of milliseconds, so those are not tried. */
    if (entry->family == FAMILY_TRACEPOINT)
        return true;
    return entry->family == FAMILY_VENDOR ? listing->has_hardware : can_count(entry->name);
}

static void collect(struct listing *listing)
{
    struct event_catalog *catalog = &listing->catalog;
    listing->has_hardware = can_count("cycles");
    for (enum event_family family = 0; family < FAMILY_COUNT; family++)
        event_catalog_load(catalog, &listing->sources, family);
    size_t kept = 0;
    VEC_EACH (entry, &catalog->entries)
        if (is_selected(listing, entry) && works_here(listing, entry))
            catalog->entries.items[kept++] = *entry;
    catalog->entries.count = kept;
}

static void print_entry(FILE *out, const char *name, const char *alias, const char *description)
{
    struct buffer line = {0};
    buffer_printf(&line, "  %s%s%s", name, alias ? " or " : "", alias ? alias : "");
    if (description)
        buffer_printf(&line, "%*s  %s", MAX(DESCRIPTION_COLUMN - (int)line.size, 0), "",
                      description);
    text_write_safe(out, buffer_text(&line));
    fputc('\n', out);
    buffer_free(&line);
}

static void print_other_forms(FILE *out, struct listing *listing)
{
    struct error error = {0};
    fputs("\nOther forms\n", out);
    if (listing->has_hardware)
        print_entry(out, "rNNN", NULL, "a raw code, in hexadecimal");
    print_entry(out, "PMU/TERM=VALUE,.../", NULL, "an event by the fields of its PMU");
    print_entry(out, "mem:SYMBOL[/LEN][:rwx]", NULL, "a watchpoint, on a symbol or an address");
    if (tracefs_open(&listing->sources.tracefs, &error))
        print_entry(out, "kprobe:FUNCTION", NULL, "a kernel function, if the kernel has kprobes");
    print_entry(out, "EVENT:u, EVENT:k, EVENT:p", NULL, "user code only, kernel only, precise");
    print_entry(out, "{EVENT,EVENT}", NULL, "a group, counted at the same times");
    if (!listing->has_hardware)
        fputs("\nNo hardware counters can be used here; sampling on cycles falls back to "
              "cpu-clock.\n",
              out);
    if (!listing->sources.tracefs.is_open)
        fprintf(out, "\nTracepoints are not listed: %s.\n", error.text);
}

static void print_text(FILE *out, struct listing *listing)
{
    const struct catalog_entry *previous = NULL;
    VEC_EACH (entry, &listing->catalog.entries) {
        if (!previous || previous->family != entry->family)
            fprintf(out, "%s%s\n", previous ? "\n" : "", families[entry->family].title);
        print_entry(out, entry->name, entry->alias, entry->description);
        previous = entry;
    }
    if (listing->patterns.count == 0)
        print_other_forms(out, listing);
}

static bool print_json(FILE *out, const struct listing *listing, struct error *error)
{
    struct json_writer *json = json_writer_new(out, true, error);
    if (!json)
        return false;
    json_open_object(json, NULL);
    json_open_array(json, "events");
    VEC_EACH (entry, &listing->catalog.entries) {
        json_open_object(json, NULL);
        json_put_string(json, "name", entry->name);
        json_put_string(json, "alias", entry->alias);
        json_put_string(json, "kind", families[entry->family].name);
        json_put_string(json, "description", entry->description);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    json_writer_finish(json);
    return true;
}

static void explain_emptiness(struct listing *listing)
{
    struct error error = {0};
    if (listing->patterns.count == 0)
        command_say("no event can be opened here; `stacktop doctor` says why");
    else if (tracefs_open(&listing->sources.tracefs, &error))
        command_say("no event that works here matches; `stacktop list` shows them all");
    else
        command_say("no event that works here matches, and %s", error.text);
}

int command_list(struct settings *settings)
{
    struct error error = {0};
    bool as_json = text_equal(settings->format, "json");
    if (settings->format && !as_json && !text_equal(settings->format, "text")) {
        FAIL_USAGE(&error, "list cannot write '%s'; use --format text or json", settings->format);
        return command_fail(&error);
    }
    struct listing listing = {.patterns = settings->arguments};
    struct printout printout;
    collect(&listing);
    bool done = printout_open(&printout, "-", &error) &&
                (!as_json || print_json(printout.stream, &listing, &error));
    if (done && !as_json)
        print_text(printout.stream, &listing);
    done = done && printout_finish(&printout, &error);
    if (listing.catalog.entries.count == 0)
        explain_emptiness(&listing);
    printout_close(&printout);
    event_catalog_free(&listing.catalog);
    event_list_free(&listing.sources);
    return done ? STATUS_SUCCESS : command_fail(&error);
}
