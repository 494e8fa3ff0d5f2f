/* Collects a live target's waits: opens the events, looks at sleepers, and limits the cost. */
#ifndef STACKTOP_COLLECT_WAITS_WAIT_WATCH_H
#define STACKTOP_COLLECT_WAITS_WAIT_WATCH_H

#include "perf/attachment.h"

#define TOPIC_WAITS "waits"
#define NEVER UINT64_MAX /* as a time */

struct wait_watch;

/* A watch that collects nothing yet. `clock` is the event of CPU time, or 0 if there is none. */
struct wait_watch *wait_watch_new(struct attachment *attachment, enum capture_mode mode,
                                  event_id clock);

/* Starts collecting, unless it does already. What the user did not ask for is done more cheaply. */
bool wait_watch_start(struct wait_watch *watch, bool was_asked_for, struct error *error);

/* Reports what is left, and stops collecting. False if it was not. */
bool wait_watch_stop(struct wait_watch *watch);

/* Whether it has ever been started, or has tried to. */
bool wait_watch_was_started(const struct wait_watch *watch);

/* Call it after each drain, and drain by the time that it returns, which may be NEVER. */
uint64_t wait_watch_poll(struct wait_watch *watch);

/* Call it after a drain, a few times a second: reports the waits so far. */
void wait_watch_tick(struct wait_watch *watch);

/* Stops and releases everything. Accepts NULL. */
void wait_watch_free(struct wait_watch *watch);

#endif
