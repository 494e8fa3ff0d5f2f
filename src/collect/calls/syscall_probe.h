/* The events that count all the system calls of a target. */
#ifndef STACKTOP_COLLECT_CALLS_SYSCALL_PROBE_H
#define STACKTOP_COLLECT_CALLS_SYSCALL_PROBE_H

#include "collect/calls/probe.h"

/* Exits come with PERF_SAMPLE_RAW of raw_syscalls:sys_exit. */
struct syscall_probe {
    struct event_set *set;
    struct call_handlers handlers;
    struct call_log *log;
    const char *names; /* of the calls to count, as in capture_config; NULL for all */
    uint32_t flags;    /* enum calls_flag, for all of them */
    struct map index;  /* (number, is 32-bit) to a position in `tallies`, from 1 */
    VEC(struct call_tally) tallies;
    struct caller_table callers;
};

/* Starts counting. NULL on failure. */
struct syscall_probe *syscall_probe_open(struct attachment *attachment, struct call_log *log,
                                         struct tracefs *tracefs, struct error *error);

/* Counts only these calls, given as in capture_config and borrowed. Call it before any drain. */
bool syscall_probe_choose(struct syscall_probe *probe, const char *names, struct error *error);

/* Emits what has been counted. */
void syscall_probe_send(struct syscall_probe *probe, uint64_t now);

/* Marks the counts as lower bounds if calls were lost. Returns whether they are. */
bool syscall_probe_check_loss(struct syscall_probe *probe);

/* Stops counting, emits what is left and releases the probe. Accepts NULL. */
void syscall_probe_close(struct syscall_probe *probe, uint64_t stopped_at);

#endif
