/*
 * The events that count the calls of one function: uprobes where we may define them, and else a
 * hardware breakpoint, which sees entries only.
 */
#ifndef STACKTOP_COLLECT_CALLS_PROBE_H
#define STACKTOP_COLLECT_CALLS_PROBE_H

#include "collect/calls/probe_points.h"
#include "perf/event_set.h"
#include "perf/tracefs.h"

struct probe {
    char *request; /* the text that asked for it */
    /* Where it is; all 0 in the kernel. */
    uint64_t device;
    uint64_t inode;
    uint64_t address;

    struct tracefs *tracefs;
    uint64_t entry_tracepoint;
    uint64_t exit_tracepoint;
    uint64_t beyond_tracepoint; /* the exits of the functions that it jumps to */
    struct event_set *set;
    struct event_set *beyond_set; /* or NULL */
    size_t entry_member;
    struct function_counter counter;
};

struct probe_plan {
    struct attachment *attachment;
    struct call_log *log;
    struct tracefs *tracefs; /* open, or NULL for a breakpoint */
    const char *request;
    const char *name;
    const struct image_symbol *function; /* NULL for the kernel's function `name` */
    const struct probe_points *points;   /* of `function` */
    bool times_calls;
    size_t sharers; /* how many probes are opened together */
};

/* Arms a probe. NULL on failure. */
struct probe *probe_open(const struct probe_plan *plan, struct error *error);

/* Marks the count as a lower bound if entries were lost. Returns whether it is one. */
bool probe_check_loss(struct probe *probe);

/* Removes the probes beyond tail jumps, at which calls end from now on. */
void probe_stop_following(struct probe *probe);

/* Takes the probe out of the target, emits what is left and releases it. */
void probe_close(struct probe *probe, uint64_t stopped_at);

/* Makes `member` bring whole stacks, at a rate that the rings can take from `sharers` of them. */
void probe_ask_for_stacks(struct set_member *member, const struct attachment *attachment,
                          size_t sharers);

#endif
