/* Kernel tracepoints and kernel function probes as events. */
#ifndef STACKTOP_PERF_EVENTS_TRACEPOINT_H
#define STACKTOP_PERF_EVENTS_TRACEPOINT_H

#include "perf/events/catalog.h"

/*
 * Appends a copy of `spec` for each tracepoint that matches the patterns `system` and `event`, with
 * `modifiers` in its name. The systems "kprobe" and "kretprobe" take a kernel function.
 */
bool event_add_tracepoints(struct event_list *list, struct event_spec spec, const char *system,
                           const char *event, const char *modifiers, struct error *error);

/* Adds every tracepoint, or none if tracefs is out of reach. */
void event_tracepoint_catalog(struct event_list *list, struct event_catalog *catalog);

#endif
