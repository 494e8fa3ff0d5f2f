/* The PMUs that the kernel describes in sysfs, their named events, and /TERMS/ in general. */
#ifndef STACKTOP_PERF_EVENTS_PMU_H
#define STACKTOP_PERF_EVENTS_PMU_H

#include "perf/events/catalog.h"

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

#endif
