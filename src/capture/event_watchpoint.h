/* Gives watchpoints on symbols their addresses in the target. */
#ifndef STACKTOP_CAPTURE_EVENT_WATCHPOINT_H
#define STACKTOP_CAPTURE_EVENT_WATCHPOINT_H

#include "capture/event_spec.h"
#include "capture/target.h"

/* Whether any event waits for event_list_locate(). */
bool event_list_has_symbols(const struct event_list *list);

/* Looks up the symbols of watchpoints. A command must be loaded by now: see launch_load(). */
bool event_list_locate(struct event_list *list, struct target *target, struct error *error);

#endif
