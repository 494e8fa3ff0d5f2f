/* The CPU vendors' own event names, through libpfm4. Without that library there are none. */
#ifndef STACKTOP_PERF_EVENTS_VENDOR_H
#define STACKTOP_PERF_EVENTS_VENDOR_H

#include "perf/events/catalog.h"

/* Sets the type and config words of `spec` if `name` is known, as in INST_RETIRED.ANY_P. */
bool event_vendor_find(const char *name, struct event_spec *spec);

/* Adds the events of this machine's CPU, one for each unit mask. */
void event_vendor_catalog(struct event_catalog *catalog);

#endif
