/*
 * Events that are opened together on the whole target, new threads and children included, and
 * write to the shared rings. Each occurrence is delivered once. Sets come and go at any time.
 */
#ifndef STACKTOP_PERF_EVENT_SET_H
#define STACKTOP_PERF_EVENT_SET_H

#include "perf/attachment.h"

struct event_set;

struct set_member {
    /*
     * The event, its period or frequency, and sample fields beyond the thread, time, CPU and
     * address. The set adds the clock, inheritance and stack. Where the kernel may not be watched,
     * it is left out, unless that leaves nothing: see event_set_attr().
     */
    struct perf_event_attr attr;
    const char *name;     /* for messages; copied */
    const char *filter;   /* for PERF_EVENT_IOC_SET_FILTER, or NULL; copied */
    bool joins_group;     /* of the member before it */
    bool wants_stack;     /* as --call-graph says */
    bool needs_kernel;    /* fail rather than leave the kernel out */
    bool is_uprobe;       /* its copies must stay with the tasks that inherited them */
    bool fires_in_others; /* so copies cannot be told apart, and may repeat a sample */
    bool is_mark;         /* one on each thread, for all CPUs, which writes nothing */
    bool is_on_some_cpus; /* its PMU serves one kind of core, and the others refuse it */
    bool skips_idle_loop; /* a clock that leaves out idleness, but not the work of idle CPUs */
    event_id event;       /* for its samples and losses in the stream, or 0 */
    struct ingest_handler *handler; /* takes its samples instead, or NULL */
};

/* Opens the members, disabled. NULL on failure, with errno set too. Not from inside a handler. */
struct event_set *event_set_open(struct attachment *attachment, const struct set_member *members,
                                 size_t count, struct error *error);

/* Lets the events run, as soon as the attachment has started. Enable a new set at once. */
void event_set_enable(struct event_set *set);

/* Stops them. What they have written still arrives. A handler may call this. */
void event_set_disable(struct event_set *set);

/* False for a thread of the target that was left out, for want of descriptors or permission. */
bool event_set_covers(const struct event_set *set, pid_t tid);

/* Gives its busy clocks new periods, after a drain. Returns when to drain again, or UINT64_MAX. */
uint64_t event_set_jitter(struct event_set *set);

/* Whether a busy thread has inherited a clock, whose period only a new set can change. */
bool event_set_has_busy_copy(const struct event_set *set);

/* Whether a member is on whole CPUs, rather than on each thread. */
bool event_set_is_on_cpus(const struct event_set *set, size_t member);

/* A member's attributes as they were opened. */
const struct perf_event_attr *event_set_attr(const struct event_set *set, size_t member);

/* How many samples the set has delivered. */
uint64_t event_set_taken(const struct event_set *set);

/* How many of a member's records were lost, up to the last drain. Old kernels only estimate it. */
uint64_t event_set_lost(const struct event_set *set, size_t member);

/* Disables the set, delivers what it has written, and frees it. Not from a handler. Takes NULL. */
void event_set_close(struct event_set *set);

#endif
