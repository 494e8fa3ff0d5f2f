#include "ingest/waits.h"

#include "base/clock.h"
#include "ingest/waits_pool.h"
#include "ingest/waits_running.h"

/* A look takes about this long, so it says nothing of shorter waits. */
#define BRIEF_WAIT (50 * MICROSECOND)
/* How far back a long sleeper is believed to have slept on, across a loss of records. */
#define LONGEST_DOUBT (600 * MILLISECOND)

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

    VEC(struct waiter) waiters;
    struct map index; /* tid to position + 1 */
    size_t next_look;
    uint32_t epoch;
    location_id markers[WAIT_KIND_COUNT];
};

struct waits *waits_new(struct ingest *ingest, struct emitter *emitter, event_id event,
                        struct wait_looker *looker)
{
    struct waits *waits = xmalloc(sizeof *waits);
    *waits = (struct waits){ingest, emitter, looker, event, .epoch = emitter->epoch};
    return waits;
}

static void release_waiter(struct waiter *waiter)
{
    VEC_FREE(&waiter->chain.places);
    VEC_FREE(&waiter->running.places);
    for (size_t i = 0; i < POOL_COUNT; i++)
        wait_pool_forget(&waiter->pools[i]);
}

void waits_free(struct waits *waits)
{
    if (!waits)
        return;
    VEC_EACH (waiter, &waits->waiters)
        release_waiter(waiter);
    VEC_FREE(&waits->waiters);
    map_free(&waits->index);
    free(waits);
}

void waits_set_switch_period(struct waits *waits, uint64_t period)
{
    waits->switch_period = period;
}

void waits_complete_clock(struct waits *waits, event_id clock)
{
    waits->clock = clock;
}

static struct waiter *find(const struct waits *waits, uint32_t tid)
{
    uint32_t position = map_get(&waits->index, tid, 0);
    return position ? &waits->waiters.items[position - 1] : NULL;
}

/* NULL for the idle task, and for a thread that has lost its number. */
static struct waiter *find_or_add(struct waits *waits, uint32_t pid, uint32_t tid)
{
    struct waiter *waiter = find(waits, tid);
    if (waiter || tid == 0 || tid == UINT32_MAX)
        return waiter;
    VEC_PUSH(&waits->waiters, (struct waiter){.pid = pid, .tid = tid});
    map_put(&waits->index, tid, 0, (uint32_t)waits->waiters.count);
    return &VEC_LAST(&waits->waiters);
}

/* The last waiter takes its place. */
static void remove_waiter(struct waits *waits, struct waiter *waiter)
{
    release_waiter(waiter);
    map_remove(&waits->index, waiter->tid, 0);
    size_t position = (size_t)(waiter - waits->waiters.items);
    if (position < --waits->waiters.count) {
        *waiter = waits->waiters.items[waits->waiters.count];
        map_put(&waits->index, waiter->tid, 0, (uint32_t)position + 1);
    }
}

static void follow_epoch(struct waits *waits)
{
    if (waits->epoch == waits->emitter->epoch)
        return;
    waits->epoch = waits->emitter->epoch;
    memset(waits->markers, 0, sizeof waits->markers);
    VEC_EACH (waiter, &waits->waiters) {
        waiter->stack = 0;
        for (size_t i = 0; i < POOL_COUNT; i++)
            wait_pool_forget(&waiter->pools[i]);
    }
}

static stack_id marked_stack(struct waits *waits, const struct call_chain *chain,
                             enum wait_kind kind)
{
    if (!waits->markers[kind])
        waits->markers[kind] = emit_marker(waits->emitter, wait_kind_marker(kind));
    return emit_stack(waits->emitter, ingest_chain_stack(waits->ingest, chain),
                      waits->markers[kind]);
}

static bool has_stand_in(const struct waits *waits, const struct waiter *waiter)
{
    return waiter->is_preempted && waits->switch_period == 0 && waiter->running.places.count > 0;
}

static stack_id known_stack(struct waits *waits, struct waiter *waiter)
{
    if (!waiter->stack)
        waiter->stack =
            marked_stack(waits, has_stand_in(waits, waiter) ? &waiter->running : &waiter->chain,
                         waiter->is_preempted ? WAIT_PREEMPTED : waiter->kind);
    return waiter->stack;
}

static struct sample_record blank_sample(struct waits *waits, const struct waiter *waiter,
                                         uint64_t time)
{
    return (struct sample_record){.event = waits->event,
                                  .thread = ingest_thread(waits->ingest, waiter->pid, waiter->tid),
                                  .time = time};
}

/* Emits the wait up to `time`. Its stack must be known. */
static void emit_part(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    if (time <= waiter->from)
        return;
    struct sample_record sample = blank_sample(waits, waiter, time);
    sample.stack = known_stack(waits, waiter);
    sample.weight = time - waiter->from;
    sample.count = !waiter->was_reported;
    emit_sample(waits->emitter, sample);
    waiter->from = time;
    waiter->was_reported = true;
}

/* No record shows a thread that has run ever since the attach, until it stops or is sampled. */
static void confirm_running(struct waiter *waiter)
{
    if (waiter->is_unsure && !waiter->was_reported)
        run_account_start(&waiter->account, waiter->from);
}

static void emit_unsampled(struct waits *waits, struct waiter *waiter, uint64_t time, bool is_last)
{
    if (is_last && waiter->is_waiting && waiter->is_preempted)
        confirm_running(waiter);
    uint64_t unsampled = run_account_settle(&waiter->account, time, is_last);
    if (!waits->clock || unsampled == 0)
        return;
    struct sample_record sample = blank_sample(waits, waiter, time);
    sample.event = waits->clock;
    sample.stack = emit_stack(waits->emitter, 0, emit_marker(waits->emitter, MARKER_NOT_SAMPLED));
    sample.weight = unsampled;
    emit_sample(waits->emitter, sample);
}

static void share_missed(struct waits *waits, struct waiter *waiter, uint64_t time, bool is_last)
{
    emit_unsampled(waits, waiter, time, is_last);
    for (enum pool_class sort = 0; sort < POOL_COUNT; sort++) {
        struct wait_pool *pool = &waiter->pools[sort];
        if (is_last ? pool->missed == 0 : !wait_pool_is_due(pool))
            continue;
        struct sample_record sample = blank_sample(waits, waiter, time);
        uint64_t unclaimed = wait_pool_share(pool, waits->emitter, &sample);
        if (unclaimed > 0) {
            sample.stack = marked_stack(waits, &(struct call_chain){0},
                                        sort == POOL_PREEMPTED ? WAIT_PREEMPTED : WAIT_OTHER);
            sample.weight = unclaimed;
            emit_sample(waits->emitter, sample);
        }
        time = sample.time - MIN(unclaimed, sample.time);
    }
}

static void check_proof(struct waiter *waiter, uint64_t slept_until)
{
    if (waiter->stack_state == STACK_AWAITS_PROOF && slept_until >= waiter->looked) {
        waiter->stack_state = STACK_KNOWN;
        waiter->is_unsure = false;
    }
}

/* The chance that a wait like this one gets a stack. */
static double chance_of_stack(const struct waits *waits, enum pool_class sort, uint64_t duration)
{
    double at_switch = waits->switch_period ? 1 / (double)waits->switch_period : 0;
    double by_look = sort == POOL_PREEMPTED ? 0 : look_history_chance(&waits->looks, duration);
    return 1 - (1 - at_switch) * (1 - by_look);
}

static void end_wait(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    check_proof(waiter, time);
    if (waiter->stack_state == STACK_TOO_LATE && waiter->looked < time && !waits->switch_period) {
        /* No look can catch that part, so the stacks that looks did catch have no claim on it. */
        waiter->pools[POOL_PREEMPTED].missed += time - waiter->looked;
        time = waiter->looked;
    }
    uint64_t duration = time > waiter->from ? time - waiter->from : 0;
    enum pool_class sort = waiter->is_preempted    ? POOL_PREEMPTED
                           : duration < BRIEF_WAIT ? POOL_BRIEF
                                                   : POOL_BLOCKED;
    if (waiter->stack_state == STACK_KNOWN) {
        bool is_whole = !waiter->was_reported;
        emit_part(waits, waiter, time);
        if (is_whole)
            wait_pool_claim(&waiter->pools[sort], waiter->stack, duration,
                            chance_of_stack(waits, sort, duration));
    } else if (!waiter->is_unsure || !waiter->was_reported) {
        waiter->pools[sort].missed += duration;
        if (sort == POOL_BLOCKED)
            waits->tally.missed += duration;
    }
}

static void switch_in(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    if (waiter->is_waiting)
        end_wait(waits, waiter, time);
    waiter->is_waiting = false;
    waiter->stack_state = STACK_NONE;
}

static void switch_out(struct waits *waits, struct waiter *waiter, const struct perf_record *record)
{
    waits->tally.switches++;
    confirm_running(waiter);
    run_account_stop(&waiter->account, record->time);
    waiter->is_waiting = true;
    waiter->is_unsure = waiter->was_reported = false;
    waiter->is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    waiter->from = record->time;
    waiter->stack = 0;
    /* Once a thread has blocked, it has moved on from where it was last seen running. */
    if (!waiter->is_preempted)
        waiter->running.places.count = 0;
    bool is_known = waiter->stack_state == STACK_AWAITS_SWITCH || has_stand_in(waits, waiter);
    waiter->stack_state = is_known ? STACK_KNOWN : STACK_NONE;
}

static void see_switch(struct waits *waits, const struct perf_record *record)
{
    struct waiter *waiter = find_or_add(waits, record->pid, record->tid);
    if (!waiter)
        return;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        switch_out(waits, waiter, record);
        return;
    }
    switch_in(waits, waiter, record->time);
    run_account_start(&waiter->account, record->time);
}

void waits_see(struct waits *waits, const struct perf_record *record)
{
    follow_epoch(waits);
    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        see_switch(waits, record);
        return;
    }
    /* Each of these ends the thread as we knew it: by its number, or by its name. */
    if (record->type != PERF_RECORD_EXIT && record->type != PERF_RECORD_FORK &&
        !(record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)))
        return;
    struct waiter *waiter = find(waits, record->tid);
    if (waiter) {
        share_missed(waits, waiter, record->time, true);
        remove_waiter(waits, waiter);
    }
    if (record->type == PERF_RECORD_COMM && (waiter = find_or_add(waits, record->pid, record->tid)))
        run_account_start(&waiter->account, record->time);
}

void waits_see_switch_sample(struct waits *waits, const struct perf_record *record,
                             enum wait_kind kind)
{
    struct waiter *waiter = find_or_add(waits, record->pid, record->tid);
    if (!waiter)
        return;
    ingest_unwind(waits->ingest, record, &waiter->chain);
    waiter->kind = kind;
    waiter->is_waiting = false;
    waiter->stack_state = STACK_AWAITS_SWITCH;
}

void waits_see_running_sample(struct waits *waits, const struct perf_record *record)
{
    struct waiter *waiter = find_or_add(waits, record->pid, record->tid);
    if (waiter)
        ingest_unwind(waits->ingest, record, &waiter->running);
}

void waits_see_clock_sample(struct waits *waits, const struct perf_record *record)
{
    struct waiter *waiter = find_or_add(waits, record->pid, record->tid);
    if (!waiter)
        return;
    confirm_running(waiter);
    run_account_sample(&waiter->account, record->time, record->sample.period);
}

static void doubt(struct waiter *waiter, uint64_t since)
{
    waiter->account.since = 0;
    waiter->is_waiting = waiter->is_unsure = true;
    waiter->is_preempted = false;
    waiter->stack_state = STACK_NONE;
    waiter->stack = 0;
    waiter->from = since;
}

void waits_assume_asleep(struct waits *waits, uint32_t pid, uint32_t tid, uint64_t since)
{
    struct waiter *waiter = find(waits, tid) ? NULL : find_or_add(waits, pid, tid);
    if (waiter)
        doubt(waiter, since);
}

void waits_distrust(struct waits *waits, uint64_t time)
{
    VEC_EACH (waiter, &waits->waiters) {
        waiter->was_reported &= waiter->is_waiting && !waiter->is_preempted;
        uint64_t earliest = time - MIN(time, LONGEST_DOUBT);
        doubt(waiter, waiter->was_reported ? MAX(waiter->from, earliest) : time);
    }
}

static void look_at(struct waits *waits, struct waiter *waiter)
{
    waiter->chain.places.count = 0;
    waiter->chain.truncated = false;
    struct wait_look look = {waiter->pid, waiter->tid, waiter->is_unsure, .chain = &waiter->chain};
    enum look_result result = waits->looker->look(waits->looker, &look);
    if (result == LOOK_ASLEEP) {
        waiter->stack_state = STACK_AWAITS_PROOF;
        waiter->kind = look.kind;
        waiter->looked = look.time;
    } else if (waiter->is_unsure) {
        /* If it runs, its next record is a switch out, which discards this. */
        waiter->is_preempted = true;
        waiter->is_waiting = result == LOOK_AWAKE;
    } else if (result == LOOK_AWAKE) {
        waiter->stack_state = STACK_TOO_LATE;
        waiter->looked = look.time;
    }
}

size_t waits_look(struct waits *waits, uint64_t horizon, size_t most)
{
    look_history_add(&waits->looks, horizon);
    size_t looks = 0;
    for (size_t left = waits->waiters.count; left > 0 && looks < most; left--) {
        struct waiter *waiter = &waits->waiters.items[waits->next_look++ % waits->waiters.count];
        if (waiter->is_waiting && !waiter->is_preempted && waiter->stack_state == STACK_NONE) {
            look_at(waits, waiter);
            looks++;
        }
    }
    return looks;
}

/* On whole CPUs, a thread's very last switch comes after its EXIT, and looks like a wait. */
static bool has_vanished(const struct waits *waits, const struct waiter *waiter)
{
    bool is_doubtful = waiter->is_waiting ? !waiter->was_reported : waiter->is_unsure;
    return is_doubtful && waits->looker->exists &&
           !waits->looker->exists(waits->looker, waiter->pid, waiter->tid);
}

void waits_report(struct waits *waits, uint64_t horizon, bool is_last)
{
    follow_epoch(waits);
    for (size_t i = waits->waiters.count; i-- > 0;) {
        struct waiter *waiter = &waits->waiters.items[i];
        if (has_vanished(waits, waiter)) {
            share_missed(waits, waiter, horizon, true);
            remove_waiter(waits, waiter);
            continue;
        }
        check_proof(waiter, horizon);
        if (waiter->is_waiting && !waiter->is_unsure && is_last)
            switch_in(waits, waiter, horizon);
        else if (waiter->is_waiting && waiter->stack_state == STACK_KNOWN)
            emit_part(waits, waiter, horizon);
        share_missed(waits, waiter, horizon, is_last);
    }
}

struct wait_tally waits_tally(const struct waits *waits)
{
    return waits->tally;
}

struct wait_tally waits_take_tally(struct waits *waits)
{
    struct wait_tally tally = waits->tally;
    waits->tally = (struct wait_tally){0};
    return tally;
}
