/*
 * Who wakes each of the target's threads, and when. The tracepoint also fires in strangers that
 * wake one, so its samples must never ask for a stack.
 */
#ifndef STACKTOP_COLLECT_WAITS_WAKEUPS_H
#define STACKTOP_COLLECT_WAITS_WAKEUPS_H

#include "collect/waits/waiters.h"
#include "perf/attachment.h"

struct wakeups;

/* Opens them disabled, to be told to `waiters`. NULL without the privileges or the tracepoint. */
struct wakeups *wakeups_open(struct attachment *attachment, struct waiters *waiters);

/* Starts or stops listening. Accepts NULL. */
void wakeups_listen(struct wakeups *wakeups, bool is_wanted);

/* Delivers the last ones, and releases everything. Accepts NULL. */
void wakeups_close(struct wakeups *wakeups);

#endif
