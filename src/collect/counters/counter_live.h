/* The few counters that go with every sampling run, for IPC and fault rates. */
#ifndef STACKTOP_COLLECT_COUNTERS_COUNTER_LIVE_H
#define STACKTOP_COLLECT_COUNTERS_COUNTER_LIVE_H

#include "perf/target.h"
#include "stream/emitter.h"

struct live_counters;

/*
 * Starts counting, with `at_exec` when a held command execs. What the machine lacks or forbids is
 * left out, and everything is if the target has too many threads to read them cheaply.
 */
struct live_counters *live_counters_open(struct target *target, bool at_exec);

/* Emits a RECORD_COUNTER for the rise of each since the last call. Accepts NULL. */
void live_counters_report(struct live_counters *live, struct emitter *emitter);

/* Releases everything. Accepts NULL. */
void live_counters_close(struct live_counters *live);

#endif
