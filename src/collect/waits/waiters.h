/*
 * Turns context switches into samples of waiting. SWITCH records give each wait's exact length.
 * Its stack comes from a sample at the switch, or from a look at the sleeping thread; the time of
 * waits with neither is shared among like waits of the same thread.
 */
#ifndef STACKTOP_COLLECT_WAITS_WAITERS_H
#define STACKTOP_COLLECT_WAITS_WAITERS_H

#include "collect/waits/wait_object.h"
#include "ingest/ingest.h"

struct waiters;

enum look_result {
    LOOK_ASLEEP,
    LOOK_AWAKE, /* running, or ready to */
    LOOK_GONE,
};

/* One look at a thread. */
struct wait_look {
    const struct thread *thread;
    bool is_unsure; /* no record has said that it waits */
    /* Set for LOOK_ASLEEP. The chain stays empty if the stack cannot be read. */
    struct wait_subject subject;
    struct call_chain *chain; /* NULL asks only for the marker of a file or socket */
    uint64_t time; /* always set: when it ended. It counts if the thread waited until then */
};

/* The way to the running system. Embed it and use CONTAINER_OF. */
struct wait_looker {
    enum look_result (*look)(struct wait_looker *looker, struct wait_look *look);
    /* What the futex in a sample at a switch stands for. May be NULL if no sample has one. */
    struct wait_subject (*identify)(struct wait_looker *looker, const struct thread *thread,
                                    const struct perf_record *record,
                                    const struct call_chain *chain);
    /* Whether a thread that has switched out still exists. May be NULL if it always does. */
    bool (*exists)(struct wait_looker *looker, uint32_t pid, uint32_t tid);
    /* Hears of a thread's time between its waits. May be NULL. */
    void (*ran)(struct wait_looker *looker, const struct thread *thread, uint64_t time);
};

/* What was seen since waiters_take_tally() last asked. */
struct wait_tally {
    uint64_t switches;
    uint64_t missed;  /* nanoseconds in waits that more frequent looks could have caught */
    uint64_t obscure; /* and in those whose file, peer or holder only looks can tell */
    uint64_t unowned; /* and in those for locks whose holder only wake-ups can tell */
};

/* Its samples go out under `event`, and those of holders under `blame`. Everything is borrowed. */
struct waiters *waiters_new(struct ingest *ingest, struct emitter *emitter, event_id event,
                            event_id blame, struct wait_looker *looker);

/* Releases everything, without emitting. */
void waiters_free(struct waiters *waiters);

/* Says that from now on one switch in `period` is sampled, or with 0 none. */
void waiters_set_switch_period(struct waiters *waiters, uint64_t period);

/* Says whether looks come late, as on overloaded CPUs. Missed waits then get no other's stack. */
void waiters_set_looks_late(struct waiters *waiters, bool are_late);

/* Names a thread that may have been asleep since `since`. One that is known is left alone. */
void waiters_assume_asleep(struct waiters *waiters, uint32_t pid, uint32_t tid, uint64_t since);

/* Takes any record; those about switches and threads matter. */
void waiters_see(struct waiters *waiters, const struct perf_record *record);

/* Takes the sample of a thread that is about to switch out. */
void waiters_see_switch_sample(struct waiters *waiters, const struct perf_record *record,
                               enum wait_kind kind);

/* Hears that a thread has been woken, by another or, if `waker` is 0, by nobody in particular. */
void waiters_see_wakeup(struct waiters *waiters, uint32_t tid, uint32_t waker, uint64_t time);

/* Takes a sample of the clock whose weights are added to the waits, after the next function. */
void waiters_see_clock_sample(struct waiters *waiters, const struct perf_record *record);

/* Takes a CPU sample, which stands in for the stack of a preemption where switches give none. */
void waiters_see_running_sample(struct waiters *waiters, const struct perf_record *record);

/* After a drain up to `horizon`: looks at up to `most` waiters with no stack. Returns how many. */
size_t waiters_look(struct waiters *waiters, uint64_t horizon, size_t most);

/* After records were lost up to `time`: no thread is known to wait any more. */
void waiters_distrust(struct waiters *waiters, uint64_t time);

/* Emits the waits still open at `horizon`, and missed time: if `is_last`, all of it. */
void waiters_report(struct waiters *waiters, uint64_t horizon, bool is_last);

/* The figures so far. */
struct wait_tally waiters_tally(const struct waiters *waiters);

/* The same, and starts them again. */
struct wait_tally waiters_take_tally(struct waiters *waiters);

#endif
