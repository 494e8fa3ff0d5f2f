/* Gives watchpoints on symbols their addresses in the target. */
#ifndef STACKTOP_PERF_EVENTS_WATCHPOINT_H
#define STACKTOP_PERF_EVENTS_WATCHPOINT_H

#include "perf/events/spec.h"
#include "perf/target.h"
#include "process/target_symbol.h"

/* Whether any event waits for event_list_locate(). */
bool event_list_has_symbols(const struct event_list *list);

/* Looks up the symbols of watchpoints. A command must be loaded by now: see launch_load(). */
bool event_list_locate(struct event_list *list, struct target *target, struct error *error);

/* Sets the address of a breakpoint to that of a symbol, which must have just one in the target. */
bool event_aim_breakpoint(struct perf_event_attr *attr, const struct image_symbol *found,
                          const struct target *target, struct error *error);

#endif
