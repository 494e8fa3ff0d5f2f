/*
 * How the whole target uses time: in user code, in the kernel, and waiting for a CPU. The sum of
 * the first two is a counter that covers exited threads and children; /proc says how it divides.
 */
#ifndef STACKTOP_COLLECT_USAGE_USAGE_H
#define STACKTOP_COLLECT_USAGE_USAGE_H

#include "perf/target.h"
#include "stream/record.h"

struct usage_meter;

/* Starts accounting, for a command at its exec. The target is borrowed. Never fails. */
struct usage_meter *usage_open(struct target *target);

/*
 * The use since the previous call. Runnable time dies with its thread, so call this a few times a
 * second, and before reaping a command. Without FORK records, call target_find_children() first.
 */
struct usage_record usage_read(struct usage_meter *usage);

/* Releases everything. Accepts NULL. */
void usage_close(struct usage_meter *usage);

#endif
