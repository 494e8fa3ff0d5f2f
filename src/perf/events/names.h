/* perf's names for the kernel's generic hardware, software and cache events, and raw codes. */
#ifndef STACKTOP_PERF_EVENTS_NAMES_H
#define STACKTOP_PERF_EVENTS_NAMES_H

#include "perf/events/catalog.h"

/* Sets the type and config of `spec` if `name` is one of these. */
bool event_find_generic(const char *name, struct event_spec *spec);

/* Adds the names of the hardware, software or cache family. */
void event_generic_catalog(struct event_catalog *catalog, enum event_family family);

#endif
