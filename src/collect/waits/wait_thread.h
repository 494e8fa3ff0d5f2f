/* One thread behind waits.h: its present wait, what is known of its stack, and its samples. */
#ifndef STACKTOP_COLLECT_WAITS_WAIT_THREAD_H
#define STACKTOP_COLLECT_WAITS_WAIT_THREAD_H

#include "base/containers/registry.h"
#include "collect/waits/running_time.h"
#include "collect/waits/wait_pool.h"
#include "collect/waits/waits.h"

/* Missed time is only shared among waits that are alike in these ways. */
enum pool_class {
    POOL_BRIEF,
    POOL_BLOCKED,
    POOL_PREEMPTED,
    POOL_COUNT,
};

enum stack_state {
    STACK_NONE,
    STACK_AWAITS_SWITCH, /* sampled, and the record of the switch comes next */
    STACK_AWAITS_PROOF,  /* looked at; the records must show that the thread slept meanwhile */
    STACK_KNOWN,
    STACK_TOO_LATE, /* when looked at, it had been woken and only lacked a CPU */
};

struct waiter {
    uint32_t pid;
    uint32_t tid;
    bool is_waiting;
    bool is_unsure; /* no record has said so */
    bool is_preempted;
    bool was_reported; /* a part of this wait has gone out */
    uint64_t from;     /* the start of what has not */

    enum stack_state stack_state;
    enum wait_kind kind;
    struct call_chain chain;
    uint64_t looked;
    stack_id stack; /* the chain and kind in this epoch, or 0 */

    struct call_chain running; /* its last CPU sample, if it has not blocked since */
    struct wait_pool pools[POOL_COUNT];
    struct run_account account;
};

struct waits {
    struct ingest *ingest;
    struct emitter *emitter;
    struct wait_looker *looker;
    event_id event;
    event_id clock; /* the event to complete, or 0 */
    uint64_t switch_period;
    struct look_history looks;
    struct wait_tally tally;

    struct registry waiters; /* by tid */
    size_t next_look;
    uint32_t epoch;
    location_id markers[WAIT_KIND_COUNT];
};

/* The thread leaves its CPU, as the SWITCH record says. */
void waiter_switch_out(struct waits *waits, struct waiter *waiter,
                       const struct perf_record *record);

/* Its wait, if it has one, ends at `time`: it is emitted, or without a stack goes into a pool. */
void waiter_switch_in(struct waits *waits, struct waiter *waiter, uint64_t time);

/* No record shows a thread that has run ever since the attach, until it stops or is sampled. */
void waiter_confirm_running(struct waiter *waiter);

/* It may have been asleep since `since`, but no record says so. */
void waiter_doubt(struct waiter *waiter, uint64_t since);

/* Looks at the thread for the stack of its wait. */
void waiter_look(struct waits *waits, struct waiter *waiter);

/* Emits the time in its pools that is due: if `is_last`, all of it. */
void waiter_share_missed(struct waits *waits, struct waiter *waiter, uint64_t time, bool is_last);

/* Emits its open wait up to `horizon`, and then as waiter_share_missed() does. */
void waiter_report(struct waits *waits, struct waiter *waiter, uint64_t horizon, bool is_last);

/* Forgets its stack ids, which end with an epoch. */
void waiter_forget_stacks(struct waiter *waiter);

/* Releases a waiter, without emitting. */
void waiter_free(struct waiter *waiter);

#endif
