/*
 * How the whole target uses time: in user code, in the kernel, and waiting for a CPU. The sum of
 * the first two covers exited threads and children; /proc says how it divides, and among whom.
 */
#ifndef STACKTOP_COLLECT_USAGE_USAGE_H
#define STACKTOP_COLLECT_USAGE_USAGE_H

#include "perf/target.h"
#include "stream/record.h"

struct usage_meter;

/* The CPU time of a thread or, with the tid 0, that of a process beyond its listed threads. */
struct task_use {
    struct target_thread task;
    int64_t time; /* a process is read before its threads, so its part may be just below 0 */
};

/* Who used the CPU time between two surveys of /proc. A large target is surveyed seldom. */
struct usage_survey {
    bool is_fresh;
    uint64_t since;
    uint64_t total; /* with that of processes that have gone */
    VEC(struct task_use) uses;
};

/* Starts accounting, for a command at its exec. The target is borrowed. Never fails. */
struct usage_meter *usage_open(struct target *target);

/*
 * The use since the previous call. Runnable time dies with its thread, so call this a few times a
 * second, and before reaping a command. Without FORK records, call target_find_children() first.
 */
struct usage_record usage_read(struct usage_meter *usage);

/* As usage_read(), but with a survey whatever it costs, if the target has run. */
struct usage_record usage_read_fully(struct usage_meter *usage);

/* The survey that the last reading made, or NULL. Valid until the next reading. */
const struct usage_survey *usage_last_survey(const struct usage_meter *usage);

/* Releases everything. Accepts NULL. */
void usage_close(struct usage_meter *usage);

#endif
