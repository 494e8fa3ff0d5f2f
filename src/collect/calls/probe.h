/*
 * The events that count the calls of one function: uprobes where we may define them, and else a
 * hardware breakpoint, which sees entries only.
 */
#ifndef STACKTOP_COLLECT_CALLS_PROBE_H
#define STACKTOP_COLLECT_CALLS_PROBE_H

#include "collect/calls/call_log.h"
#include "collect/calls/callers.h"
#include "collect/calls/return_sites.h"
#include "perf/event_set.h"
#include "perf/tracefs.h"

/*
 * Samples of timed user code bring two values before those of uprobe_place(): the position in
 * `exits`, which for the entry is their count, and the CPU's flags.
 */
struct probe {
    char *request; /* the text that asked for it */
    /* Where it is; all 0 in the kernel. */
    uint64_t device;
    uint64_t inode;
    uint64_t address;

    struct tracefs *tracefs;
    uint64_t entry_tracepoint;
    uint64_t exit_tracepoint; /* only in the kernel */
    struct event_set *set;
    size_t entry_member;

    struct call_handlers handlers;
    struct call_log *log;
    uint32_t number;
    bool is_timed; /* exits will come */
    bool in_kernel;
    uint16_t machine;
    VEC(struct function_exit) exits;
    struct return_sites *sites; /* NULL unless an exit is a tail jump */
    bool has_opened_calls;
    bool has_ended_calls;
    struct rate_limit pace;
    bool is_too_fast; /* `pace` ran out */
    struct call_tally tally;
    struct caller_table callers;
};

struct probe_plan {
    struct attachment *attachment;
    struct call_log *log;
    struct tracefs *tracefs; /* open, or NULL for a breakpoint */
    struct return_sites *sites;
    const char *request;
    const char *name;
    const struct image_symbol *function; /* NULL for the kernel's function `name` */
    const struct function_exits *points; /* of `function` */
    bool times_calls;
    double calls_per_second; /* beyond which it counts as too fast */
    size_t sharers;          /* how many probes are opened together */
};

/* Arms a probe. NULL on failure. */
struct probe *probe_open(const struct probe_plan *plan, struct error *error);

/* Emits what has been counted. */
void probe_send(struct probe *probe, uint64_t now);

/* Marks the count as a lower bound if entries were lost. Returns whether it is one. */
bool probe_check_loss(struct probe *probe);

/* Ends the call, if any, that a visit to its site shows to be over. */
void probe_see_visit(struct probe *probe, const struct site_visit *visit);

/* Takes the probe out of the target, emits what is left and releases it. */
void probe_close(struct probe *probe, uint64_t stopped_at);

/* Makes `member` bring whole stacks, at a rate that the rings can take from `sharers` of them. */
void probe_ask_for_stacks(struct set_member *member, const struct attachment *attachment,
                          size_t sharers);

#endif
