/* The few counters that go with every live run: page faults, and IPC where there is a PMU. */
#ifndef STACKTOP_CAPTURE_LIVE_COUNTERS_H
#define STACKTOP_CAPTURE_LIVE_COUNTERS_H

#include "capture/target.h"
#include "stream/emitter.h"

struct live_counters;

/* Opens those that exist and for which descriptors can be spared. Never fails. */
struct live_counters *live_counters_open(struct target *target);

/* Emits each one's rise since the previous call; with a NULL emitter, discards it. */
void live_counters_report(struct live_counters *counters, struct emitter *emitter);

/* Releases everything. Accepts NULL. */
void live_counters_close(struct live_counters *counters);

#endif
