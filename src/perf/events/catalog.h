/* Every event name that this machine knows, for `stacktop list` and for "did you mean". */
#ifndef STACKTOP_PERF_EVENTS_CATALOG_H
#define STACKTOP_PERF_EVENTS_CATALOG_H

#include "perf/events/spec.h"

enum event_family {
    FAMILY_HARDWARE,
    FAMILY_SOFTWARE,
    FAMILY_CACHE,
    FAMILY_PMU,
    FAMILY_VENDOR,
    FAMILY_TRACEPOINT,
    FAMILY_COUNT,
};

struct catalog_entry {
    enum event_family family;
    const char *name;
    const char *alias;       /* a second name, or NULL */
    const char *description; /* or NULL */
};

/* Starts zeroed. */
struct event_catalog {
    VEC(struct catalog_entry) entries;
    struct arena storage;
};

/* Adds the names of one family, whether they work here or not. `list` says where to look. */
void event_catalog_load(struct event_catalog *catalog, struct event_list *list,
                        enum event_family family);

/* Sets the type and config of `spec` if `name` is a generic event of perf's, or a raw code. */
bool event_find_generic(const char *name, struct event_spec *spec);

/* Adds the names of the hardware, software or cache family. */
void event_generic_catalog(struct event_catalog *catalog, enum event_family family);

/* Releases the memory and leaves the catalog empty. */
void event_catalog_free(struct event_catalog *catalog);

#endif
