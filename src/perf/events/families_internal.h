/* What each family of event names gives to the parser and the catalog, and takes from them. */
#ifndef STACKTOP_PERF_EVENTS_FAMILIES_INTERNAL_H
#define STACKTOP_PERF_EVENTS_FAMILIES_INTERNAL_H

#include "perf/events/catalog.h"

/* Adds an entry, copying its strings. */
void event_catalog_add(struct event_catalog *catalog, struct catalog_entry entry);

/* Describes `name` as unknown, with the nearest right names, and returns false. */
bool event_refuse_unknown(struct event_list *list, const char *name, struct error *error);

/* Makes `spec` an event of the PMU called `pmu`, if there is one. */
bool event_pmu_select(struct event_list *list, const char *pmu, struct event_spec *spec);

/* Encodes `name` if a PMU has an event of that name. */
bool event_pmu_find_alias(struct event_list *list, const char *name, struct event_spec *spec);

/*
 * Applies comma-separated terms: name=, period=, freq=, config=, config1= and config2=, and unless
 * `pmu` is NULL its fields (umask=0x1), its named events and raw codes (r1a8).
 */
bool event_apply_terms(struct event_list *list, const char *pmu, const char *terms,
                       struct event_spec *spec, struct error *error);

/* Adds the named events of every PMU, as PMU/EVENT/. */
void event_pmu_catalog(struct event_list *list, struct event_catalog *catalog);

/*
 * Appends a copy of `spec` for each tracepoint that matches the patterns `system` and `event`, with
 * `modifiers` in its name. The systems "kprobe" and "kretprobe" take a kernel function.
 */
bool event_add_tracepoints(struct event_list *list, struct event_spec spec, const char *system,
                           const char *event, const char *modifiers, struct error *error);

/* Adds every tracepoint, or none if tracefs is out of reach. */
void event_tracepoint_catalog(struct event_list *list, struct event_catalog *catalog);

/* Sets the type and config words of `spec` if `name` is known, as in INST_RETIRED.ANY_P. */
bool event_vendor_find(const char *name, struct event_spec *spec);

/* Adds the events of this machine's CPU, one for each unit mask. */
void event_vendor_catalog(struct event_catalog *catalog);

#endif
