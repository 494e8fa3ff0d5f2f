/*
 * Our hold on a live target: a kernel ring per CPU, the tracking of its threads and mappings, and
 * the ingest that the rings feed. Events come and go as event sets. One thread uses it at a time.
 */
#ifndef STACKTOP_PERF_ATTACHMENT_H
#define STACKTOP_PERF_ATTACHMENT_H

#include "ingest/ingest.h"
#include "perf/idle_code.h"
#include "perf/rings.h"
#include "perf/sample_filter.h"
#include "perf/target.h"

/* Sees every record of the target, in time order and before the ingest does. Embed it. */
struct record_watcher {
    void (*see)(struct record_watcher *watcher, const struct perf_record *record);
};

struct attachment {
    /* For anyone to use. */
    struct target *target;
    struct emitter *emitter;
    struct ingest *ingest;
    struct record_watcher *watcher; /* or NULL */
    struct machine machine;
    enum call_graph call_graph;
    uint32_t dump_bytes; /* of stack in each sample; 0 if the kernel walks it */
    bool awaits_exec;    /* the target is a held command, so its mappings are still ours */
    bool is_started;     /* the exec or the delay is behind us */
    uint64_t started;    /* when that came about */
    bool has_fair_clock; /* the clock is on whole CPUs, so brief threads get their share */
    uint64_t arrivals;   /* of CPUs that came online */
    uint64_t horizon;    /* every record up to this time has been handled */
    /*
     * Once a collector sets this, the paced events wake a ring's waiter at every sample, and that
     * collector waits on the rings in the sampler's place.
     */
    bool wakes_at_samples;
    struct perf_layout waking_layout; /* of those samples; zeros until there are any */

    /* For the attachment and its event sets. */
    struct rings rings;
    bool starts_at_exec;
    bool
        filters_cpus; /* threads times CPUs are many, so events go on whole CPUs and we pick ours */
    bool lacks_descriptors; /* even those that touch other processes there */
    size_t thread_limit; /* for want of descriptors and privileges, only the busiest get events */
    bool has_seen_exec;
    struct cpu_list online;     /* when we last looked */
    struct idle_code idle_code; /* for a target of whole CPUs */
    struct event_set *tracker;
    uint64_t mark;                /* by which the filter knows the target's tasks, or 0 */
    struct sample_filter *filter; /* or NULL */
    struct error filter_refusal;  /* why there is none, once it has been tried */
    VEC(struct event_set *) sets;
    struct map touched_pages;
    struct map ended; /* the processes whose EXIT came lately */
    struct ingest_hooks hooks;
};

/*
 * Maps the rings and starts tracking, leaving descriptors for `planned_events` more events. The
 * attachment starts zeroed and must not move. Call attachment_close() also after a failure.
 */
bool attachment_open(struct attachment *attachment, struct target *target, struct emitter *emitter,
                     const struct capture_config *config, size_t planned_events,
                     struct error *error);

/*
 * The BPF program for the clocks, loaded at the first call; NULL where BPF is refused. Only clocks
 * that are opened after that call run it.
 */
struct sample_filter *attachment_filter(struct attachment *attachment, struct error *error);

/* Lets the enabled sets run, and reads what the target has mapped. */
void attachment_start(struct attachment *attachment);

/* Hands the records up to now to the watcher and handlers, and returns how many there were. */
size_t attachment_drain(struct attachment *attachment);

/* Whether events are opened on the target's threads, rather than on whole CPUs. */
bool attachment_is_on_threads(const struct attachment *attachment);

/* Whether a new set may still lack some threads, and the next drain should come soon. */
bool attachment_is_settling(const struct attachment *attachment);

/* Replaces the list's contents with the threads that get events. */
void attachment_list_threads(struct attachment *attachment, struct thread_list *list);

/* Call it after a drain, a few times a second: reports what was missed, and tidies the ingest. */
void attachment_maintain(struct attachment *attachment);

/* Releases everything. Close the event sets first. */
void attachment_close(struct attachment *attachment);

#endif
