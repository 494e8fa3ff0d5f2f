/* Kernel tracepoints and kernel function probes as events. */
#include "perf/events/families_internal.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

static int compare_entries(const void *first, const void *second)
{
    return strcmp(((const struct catalog_entry *)first)->name,
                  ((const struct catalog_entry *)second)->name);
}

void event_tracepoint_catalog(struct event_list *list, struct event_catalog *catalog)
{
    struct error ignored = {0};
    struct buffer text = {0};
    size_t first = catalog->entries.count;
    if (tracefs_open(&list->tracefs, &ignored) &&
        tracefs_read(&list->tracefs, "available_events", &text)) {
        char *rest = buffer_text(&text);
        for (const char *line; (line = strsep(&rest, "\n"));)
            if (strchr(line, ':'))
                event_catalog_add(catalog, (struct catalog_entry){FAMILY_TRACEPOINT, line});
    }
    if (catalog->entries.count > first)
        qsort(catalog->entries.items + first, catalog->entries.count - first,
              sizeof *catalog->entries.items, compare_entries);
    buffer_free(&text);
}

static void add_numbered(struct event_list *list, struct event_spec spec, uint64_t tracepoint)
{
    spec.attr.type = PERF_TYPE_TRACEPOINT;
    spec.attr.config = tracepoint;
    spec.samples_each = true;
    VEC_PUSH(list, spec);
}

static void add_tracepoint(struct event_list *list, struct event_spec spec, const char *name,
                           const char *modifiers)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s%s%s", name, *modifiers ? ":" : "", modifiers);
    spec.name = arena_strdup(&list->storage, buffer_text(&text));
    /* System calls are reported with the registers of user space; the others are not. */
    spec.needs_kernel = !text_starts_with(name, "syscalls:");

    int colon = (int)strcspn(name, ":");
    char *folder = xasprintf("%.*s/%s", colon, name, name + colon + 1);
    char *path = xasprintf("events/%s/format", folder);
    if (tracefs_read(&list->tracefs, path, &text))
        spec.format = arena_strdup(&list->storage, buffer_text(&text));
    uint64_t tracepoint = tracefs_tracepoint(&list->tracefs, folder);
    if (tracepoint)
        add_numbered(list, spec, tracepoint);
    free(path);
    free(folder);
    buffer_free(&text);
}

static bool add_kernel_probe(struct event_list *list, struct event_spec spec, bool on_return,
                             const char *function, struct error *error)
{
    uint64_t tracepoint = 0;
    tracefs_define(&list->tracefs, (struct probe_spot){PROBE_KERNEL, on_return, function},
                   &tracepoint, error);
    if (!tracepoint) {
        error_prefix(error, spec.name);
        return false;
    }
    spec.needs_kernel = true;
    add_numbered(list, spec, tracepoint);
    return true;
}

bool event_add_tracepoints(struct event_list *list, struct event_spec spec, const char *system,
                           const char *event, const char *modifiers, struct error *error)
{
    if (!tracefs_open(&list->tracefs, error)) {
        error_prefix(error, spec.name);
        return false;
    }
    if (text_equal(system, "kprobe") || text_equal(system, "kretprobe"))
        return add_kernel_probe(list, spec, text_equal(system, "kretprobe"), event, error);
    char *pattern = xasprintf("%s:%s", system, event);
    size_t before = list->count;
    struct event_catalog catalog = {0};
    event_tracepoint_catalog(list, &catalog);
    VEC_EACH (entry, &catalog.entries)
        if (fnmatch(pattern, entry->name, 0) == 0)
            add_tracepoint(list, spec, entry->name, modifiers);
    event_catalog_free(&catalog);
    bool found = list->count > before || event_refuse_unknown(list, pattern, error);
    free(pattern);
    return found;
}
