
#include "base/nearest.h"
#include "perf/events/families_internal.h"

static const char *keep(struct event_catalog *catalog, const char *text)
{
    return text ? arena_strdup(&catalog->storage, text) : NULL;
}

void event_catalog_add(struct event_catalog *catalog, struct catalog_entry entry)
{
    entry.name = keep(catalog, entry.name);
    entry.alias = keep(catalog, entry.alias);
    entry.description = keep(catalog, entry.description);
    VEC_PUSH(&catalog->entries, entry);
}

void event_catalog_load(struct event_catalog *catalog, struct event_list *list,
                        enum event_family family)
{
    if (family == FAMILY_PMU)
        event_pmu_catalog(list, catalog);
    else if (family == FAMILY_VENDOR)
        event_vendor_catalog(catalog);
    else if (family == FAMILY_TRACEPOINT)
        event_tracepoint_catalog(list, catalog);
    else
        event_generic_catalog(catalog, family);
}

void event_catalog_free(struct event_catalog *catalog)
{
    VEC_FREE(&catalog->entries);
    arena_free(&catalog->storage);
}

bool event_refuse_unknown(struct event_list *list, const char *name, struct error *error)
{
    struct event_catalog catalog = {0};
    for (enum event_family family = 0; family < FAMILY_COUNT; family++)
        event_catalog_load(&catalog, list, family);
    struct nearest nearest = {.typed = name};
    VEC_EACH (entry, &catalog.entries) {
        nearest_offer(&nearest, entry->name);
        if (entry->alias)
            nearest_offer(&nearest, entry->alias);
    }
    event_catalog_free(&catalog);
    return FAIL_USAGE(error, "unknown event '%s'; %s", name,
                      nearest_advice(&nearest, "`stacktop list` shows the events that work here"));
}
