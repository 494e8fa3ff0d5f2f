/*
 * Turns context switches into samples of waiting. SWITCH records give each wait's exact length.
 * Its stack comes from a sample at the switch, or from a look at the sleeping thread; the time of
 * waits with neither is shared among like waits of the same thread.
 */
#ifndef STACKTOP_COLLECT_WAITS_WAITS_H
#define STACKTOP_COLLECT_WAITS_WAITS_H

#include "collect/waits/wait_kind.h"
#include "ingest/ingest.h"

struct waits;

enum look_result {
    LOOK_ASLEEP,
    LOOK_AWAKE, /* running, or ready to */
    LOOK_GONE,
};

/* One look at a thread. */
struct wait_look {
    uint32_t pid;
    uint32_t tid;
    bool is_unsure; /* no record has said that it waits */
    /* Set for LOOK_ASLEEP. The chain stays empty if the stack cannot be read. */
    enum wait_kind kind;
    struct call_chain *chain;
    uint64_t time; /* always set: when it ended. It counts if the thread waited until then */
};

/* The way to the running system. Embed it and use CONTAINER_OF. */
struct wait_looker {
    enum look_result (*look)(struct wait_looker *looker, struct wait_look *look);
    /* Whether a thread that has switched out still exists. May be NULL if it always does. */
    bool (*exists)(struct wait_looker *looker, uint32_t pid, uint32_t tid);
};

/* What was seen since waits_take_tally() last asked. */
struct wait_tally {
    uint64_t switches;
    uint64_t missed; /* nanoseconds in waits that more frequent looks could have caught */
};

/* Its samples go out under `event`. Everything is borrowed. */
struct waits *waits_new(struct ingest *ingest, struct emitter *emitter, event_id event,
                        struct wait_looker *looker);

/* Releases everything, without emitting. Accepts NULL. */
void waits_free(struct waits *waits);

/* Says that from now on one switch in `period` is sampled, or with 0 none. */
void waits_set_switch_period(struct waits *waits, uint64_t period);

/* From now on, running time that the samples of `clock` miss goes out under MARKER_NOT_SAMPLED. */
void waits_complete_clock(struct waits *waits, event_id clock);

/* Names a thread that may have been asleep since `since`. One that is known is left alone. */
void waits_assume_asleep(struct waits *waits, uint32_t pid, uint32_t tid, uint64_t since);

/* Takes any record; those about switches and threads matter. */
void waits_see(struct waits *waits, const struct perf_record *record);

/* Takes the sample of a thread that is about to switch out. */
void waits_see_switch_sample(struct waits *waits, const struct perf_record *record,
                             enum wait_kind kind);

/* Takes a sample of the event that waits_complete_clock() named. */
void waits_see_clock_sample(struct waits *waits, const struct perf_record *record);

/* Takes a CPU sample, which stands in for the stack of a preemption where switches give none. */
void waits_see_running_sample(struct waits *waits, const struct perf_record *record);

/* After a drain up to `horizon`: looks at up to `most` waiters with no stack. Returns how many. */
size_t waits_look(struct waits *waits, uint64_t horizon, size_t most);

/* After records were lost up to `time`: no thread is known to wait any more. */
void waits_distrust(struct waits *waits, uint64_t time);

/* Emits the waits still open at `horizon`, and missed time: if `is_last`, all of it. */
void waits_report(struct waits *waits, uint64_t horizon, bool is_last);

/* The figures so far. */
struct wait_tally waits_tally(const struct waits *waits);

/* The same, and starts them again. */
struct wait_tally waits_take_tally(struct waits *waits);

#endif
