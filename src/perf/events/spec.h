/* The text of -e, in perf's syntax, as a list of events to open. */
#ifndef STACKTOP_PERF_EVENTS_SPEC_H
#define STACKTOP_PERF_EVENTS_SPEC_H

#include "base/containers/arena.h"
#include "base/error.h"
#include "perf/tracefs.h"

#include <linux/perf_event.h>

/* The `bp_len` of a breakpoint on an instruction. */
#ifdef __aarch64__
#define EVENT_INSTRUCTION_LENGTH 4
#else
#define EVENT_INSTRUCTION_LENGTH sizeof(long)
#endif

struct event_spec {
    const char *name; /* as typed; with patterns expanded, or as a name= term says */
    /*
     * Says what to count: size, type, config*, bp_*, exclude_*, precise_ip, pinned and exclusive.
     * `sample_period` (with `freq`) is 0 unless a period= or freq= term gave one.
     */
    struct perf_event_attr attr;
    uint32_t group;   /* 0, or a number that {a,b} share; they are adjacent, the leader first */
    const char *unit; /* of the raw count: UNIT_NANOSECONDS or UNIT_COUNT */

    bool samples_each;    /* tracepoints and watchpoints: period 1 unless the user gives a rate */
    bool chose_levels;    /* :u, :k or :h was given, so the exclude_ bits must not be changed */
    bool most_precise;    /* :P; lower `precise_ip` until the kernel accepts it */
    bool needs_kernel;    /* fires only in the kernel, so it reads 0 under exclude_kernel */
    bool falls_to_clock;  /* where it cannot be sampled, event_fall_back() gives the stand-in */
    bool is_on_some_cpus; /* its PMU serves one kind of core of several */

    const char *cpus;        /* a PMU that counts per package: the CPUs to open it on; else NULL */
    double scale;            /* a count times this is in `scaled_unit` */
    const char *scaled_unit; /* such as "Joules", or NULL */
    const char *format;      /* a tracepoint's format file, or NULL */
    const char *symbol;      /* a watchpoint whose address is still to be looked up, or NULL */
};

/* Starts zeroed. It owns the strings of its events. */
struct event_list {
    struct event_spec *items;
    size_t count;
    size_t capacity;
    uint32_t groups;
    const char *pmu_folder; /* stands in for the kernel's list of PMUs if not NULL */
    struct tracefs tracefs;
    struct arena storage;
};

/* Appends the events of one -e argument. A wrong name is answered with the nearest right ones. */
bool event_list_parse(struct event_list *list, const char *text, struct error *error);

/* Releases the list, once its events are closed, and removes the kernel probes that it defined. */
void event_list_free(struct event_list *list);

/* Turns an event with `falls_to_clock` into cpu-clock, keeping its levels and frequency. */
void event_fall_back(struct event_spec *spec);

/* Whether the event counts CPU time: cpu-clock or task-clock. */
bool event_is_clock(const struct event_spec *spec);

#endif
