#include "collect/waits/waiters.h"

#include "base/clock.h"
#include "base/sums.h"
#include "base/text.h"
#include "collect/waits/holds.h"
#include "process/tasks.h"
#include "stream/waits.h"

enum {
    MOST_PERIODS_BEHIND = 100,
    MOST_ROUNDS_HELD = 4,
    CLAIM_DECAY = 16,     /* old claims only serve where there are no new ones */
    FAINTEST_CLAIM = 1000 /* claims below this part of all are dropped */
};

/* A look takes about this long, so it says nothing of shorter waits. */
#define BRIEF_WAIT (50 * MICROSECOND)
/* The most by which a thread's clock runs on beyond the records of one switch. */
#define LONGEST_SWITCH (50 * MICROSECOND)
/* Any wake-up may take this long to reach a CPU, without having to wait for one. */
#define USUAL_WAKING (200 * MICROSECOND)
/* A shorter wait is over before a look can name its file. */
#define NAMEABLE_WAIT (2 * MILLISECOND)
/* How far back a long sleeper is believed to have slept on, across a loss of records. */
#define LONGEST_DOUBT (600 * MILLISECOND)

/* Missed time is only shared among waits that are alike in these ways. */
enum pool_class {
    POOL_BRIEF,
    POOL_BLOCKED,
    POOL_PREEMPTED,
    POOL_WOKEN,
    POOL_COUNT,
};

enum stack_state {
    STACK_NONE,
    STACK_AWAITS_SWITCH, /* sampled, and the record of the switch comes next */
    STACK_AWAITS_PROOF,  /* looked at; the records must show that the thread slept meanwhile */
    STACK_KNOWN,
    STACK_TOO_LATE, /* when looked at, it had been woken and only lacked a CPU */
};

/*
 * One thread's time on a CPU, by its context switches, against what its clock samples weigh. The
 * clock also runs during a part of each switch, which must then not count as waiting too.
 */
struct run_account {
    uint64_t since;    /* on a CPU since then, or 0 */
    uint64_t untold;   /* time on a CPU that the looker has yet to hear of */
    int64_t overdraft; /* by how much the samples are ahead */
};

struct wait_claim {
    stack_id stack;
    double weight;
};

/*
 * One thread's time in waits whose stacks were not taken. It is shared out among the stacks that
 * were, each by the missed time that it stands for, so the total stays exact and the shares fair.
 */
struct wait_pool {
    uint64_t missed;
    VEC(struct wait_claim) claims;
    bool has_fresh_claim; /* one was made since the last sharing */
    uint32_t rounds_held;
};

/* When we last looked at sleeping threads: later than planned, on a busy machine. */
struct look_history {
    uint64_t gaps[64];
    size_t count;
    uint64_t last;
};

struct waiter {
    struct thread *thread;
    bool is_waiting;
    bool is_unsure; /* no record has said so */
    bool is_preempted;
    bool was_reported; /* a part of this wait has gone out */
    uint64_t from;     /* the start of what has not */

    enum stack_state stack_state;
    struct hold hold; /* has what it waits for */
    struct call_chain chain;
    uint64_t looked;
    stack_id stack;      /* the chain and what it waits for, in this epoch; or 0 */
    bool shows_deadlock; /* in that stack */
    bool lacks_object;   /* it has a stack, but a look has yet to seek its file or peer */
    const char *object;  /* that a look found, until the records prove it */
    uint64_t woken;      /* when, or 0 */
    uint32_t waker;

    struct call_chain running; /* its last CPU sample, if it has not blocked since */
    struct wait_pool pools[POOL_COUNT];
    struct run_account account;
};

struct waiters {
    struct ingest *ingest;
    struct emitter *emitter;
    struct wait_looker *looker;
    event_id event;
    bool looks_are_late;
    uint64_t switch_period;
    struct look_history looks;
    struct wait_tally tally;
    struct holds holds;

    struct tasks *tasks;
    struct task_slot slot; /* of struct waiter */
    size_t next_look;
    uint32_t epoch;
    location_id markers[WAIT_KIND_COUNT];
};

static void run_account_start(struct run_account *account, uint64_t time)
{
    if (account->since == 0)
        account->since = time;
}

static void advance(struct run_account *account, uint64_t time)
{
    if (account->since == 0 || time <= account->since)
        return;
    account->untold += time - account->since;
    account->overdraft -= (int64_t)(time - account->since);
    account->since = time;
}

static void run_account_stop(struct run_account *account, uint64_t time)
{
    advance(account, time);
    account->since = 0;
}

static void run_account_sample(struct run_account *account, uint64_t time, uint64_t weight)
{
    run_account_start(account, time);
    advance(account, time);
    /* An old lack of samples must not hide the overlaps that come later. */
    account->overdraft = MAX(account->overdraft, -MOST_PERIODS_BEHIND * (int64_t)weight);
    account->overdraft += (int64_t)weight;
}

/* Takes out the part of a wait that the samples have counted already. */
static uint64_t run_account_take_overlap(struct run_account *account, uint64_t duration)
{
    if (account->overdraft <= 0)
        return 0;
    uint64_t overlap = MIN((uint64_t)account->overdraft, MIN(duration, LONGEST_SWITCH));
    account->overdraft -= (int64_t)overlap;
    return overlap;
}

static void look_history_add(struct look_history *history, uint64_t time)
{
    if (history->last != 0 && time > history->last)
        history->gaps[history->count++ % COUNT_OF(history->gaps)] = time - history->last;
    history->last = time;
}

/*
 * The chance that a look falls in a wait of this length, going by the recent gaps. Of the moments
 * in a gap at which the wait may begin, those in its last `duration` are caught.
 */
static double look_history_chance(const struct look_history *history, uint64_t duration)
{
    uint64_t caught = 0;
    uint64_t all = 0;
    for (size_t i = 0; i < COUNT_OF(history->gaps); i++) {
        caught += MIN(duration, history->gaps[i]);
        all += history->gaps[i];
    }
    return all > 0 ? (double)caught / (double)all : 0;
}

/* Notes a wait whose stack was taken, which had this chance of happening. */
static void wait_pool_claim(struct wait_pool *pool, stack_id stack, uint64_t duration,
                            double chance)
{
    if (chance <= 0 || chance >= 1 || duration == 0)
        return;
    double weight = (double)duration * (1 / chance - 1);
    pool->has_fresh_claim = true;
    VEC_EACH (claim, &pool->claims) {
        if (claim->stack == stack) {
            claim->weight += weight;
            return;
        }
    }
    VEC_PUSH(&pool->claims, (struct wait_claim){stack, weight});
}

/* Whether to share now. Time without a fresh claim is held back for a few rounds to await one. */
static bool wait_pool_is_due(struct wait_pool *pool)
{
    return pool->missed > 0 && (pool->has_fresh_claim || ++pool->rounds_held >= MOST_ROUNDS_HELD);
}

static void age_claims(struct wait_pool *pool, double sum)
{
    size_t kept = 0;
    VEC_EACH (claim, &pool->claims) {
        if (claim->weight * FAINTEST_CLAIM >= sum)
            pool->claims.items[kept++] =
                (struct wait_claim){claim->stack, claim->weight / CLAIM_DECAY};
    }
    /* Claims that have served twice say nothing about the present. */
    pool->claims.count = pool->has_fresh_claim ? kept : 0;
}

/*
 * Emits the claimed time as samples like `model`, end to end up to `model->time`, which it moves
 * back. Returns the time that nothing claims. The pool is then empty.
 */
static uint64_t wait_pool_share(struct wait_pool *pool, struct emitter *emitter,
                                struct sample_record *model)
{
    double sum = 0;
    VEC_EACH (claim, &pool->claims)
        sum += claim->weight;
    uint64_t left = pool->missed;
    VEC_EACH (claim, &pool->claims) {
        uint64_t share = (uint64_t)((double)pool->missed * claim->weight / sum);
        model->stack = claim->stack;
        model->weight = claim == &VEC_LAST(&pool->claims) ? left : MIN(share, left);
        if (model->weight > 0)
            emit_sample(emitter, *model);
        model->time -= MIN(model->weight, model->time);
        left -= model->weight;
    }
    age_claims(pool, sum);
    pool->missed = pool->rounds_held = 0;
    pool->has_fresh_claim = false;
    return left;
}

static stack_id add_marker(struct waiters *waiters, stack_id stack, const char *marker)
{
    return marker ? emit_stack(waiters->emitter, stack, emit_marker(waiters->emitter, marker))
                  : stack;
}

static stack_id add_kind(struct waiters *waiters, stack_id stack, enum wait_kind kind)
{
    if (!waiters->markers[kind])
        waiters->markers[kind] = emit_marker(waiters->emitter, wait_kind_marker(kind));
    return emit_stack(waiters->emitter, stack, waiters->markers[kind]);
}

static stack_id marked_stack(struct waiters *waiters, const struct call_chain *chain,
                             enum wait_kind kind)
{
    return add_kind(waiters, ingest_chain_stack(waiters->ingest, chain), kind);
}

static bool has_stand_in(const struct waiters *waiters, const struct waiter *waiter)
{
    return waiter->is_preempted && waiters->switch_period == 0 && waiter->running.places.count > 0;
}

static stack_id known_stack(struct waiters *waiters, struct waiter *waiter)
{
    const struct hold *hold = &waiter->hold;
    if (waiter->stack && waiter->shows_deadlock == hold->is_deadlocked)
        return waiter->stack;
    waiter->shows_deadlock = hold->is_deadlocked;
    if (waiter->is_preempted)
        return waiter->stack = marked_stack(
                   waiters, has_stand_in(waiters, waiter) ? &waiter->running : &waiter->chain,
                   WAIT_PREEMPTED);
    stack_id stack = ingest_chain_stack(waiters->ingest, &waiter->chain);
    stack = add_marker(waiters, stack, hold->is_deadlocked ? MARKER_DEADLOCK : NULL);
    stack = add_marker(waiters, stack, hold->subject.marker);
    return waiter->stack = add_kind(waiters, stack, hold->subject.kind);
}

static struct sample_record blank_sample(struct waiters *waiters, const struct waiter *waiter,
                                         uint64_t time)
{
    return (struct sample_record){
        .event = waiters->event,
        .thread = ingest_thread(waiters->ingest, waiter->thread->process->pid, waiter->thread->tid),
        .time = time};
}

/* Emits the wait up to `time`. Its stack must be known. */
static void emit_part(struct waiters *waiters, struct waiter *waiter, uint64_t time)
{
    if (time <= waiter->from)
        return;
    struct sample_record sample = blank_sample(waiters, waiter, time);
    sample.stack = known_stack(waiters, waiter);
    sample.weight = time - waiter->from;
    sample.count = !waiter->was_reported;
    emit_sample(waiters->emitter, sample);
    const struct wait_subject *subject = &waiter->hold.subject;
    bool took_over = subject->kind == WAIT_LOCK && !subject->lock && !waiter->is_preempted;
    blame_note(&waiters->holds.blame, waiter->thread,
               (struct holder_activity){waiter->from, time, sample.weight, sample.stack,
                                        took_over ? waiter->waker : 0});
    waiter->from = time;
    waiter->was_reported = true;
}

/* No record shows a thread that has run ever since the attach, until it stops or is sampled. */
static void waiter_confirm_running(struct waiter *waiter)
{
    if (waiter->is_unsure && !waiter->was_reported)
        run_account_start(&waiter->account, waiter->from);
}

static void tell_run(struct waiters *waiters, struct waiter *waiter, uint64_t time, bool is_last)
{
    if (is_last && waiter->is_waiting && waiter->is_preempted)
        waiter_confirm_running(waiter);
    advance(&waiter->account, time);
    if (waiters->looker->ran && waiter->account.untold > 0)
        waiters->looker->ran(waiters->looker, waiter->thread, waiter->account.untold);
    waiter->account.untold = 0;
}

/* Emits the time in its pools that is due: if `is_last`, all of it. */
static void waiter_share_missed(struct waiters *waiters, struct waiter *waiter, uint64_t time,
                                bool is_last)
{
    tell_run(waiters, waiter, time, is_last);
    for (enum pool_class sort = 0; sort < POOL_COUNT; sort++) {
        struct wait_pool *pool = &waiter->pools[sort];
        if (is_last ? pool->missed == 0 : !wait_pool_is_due(pool))
            continue;
        /* Late looks come when the target lets them, so they are no fair sample of its waits. */
        if (waiters->looks_are_late && !waiters->switch_period)
            pool->claims.count = 0;
        struct sample_record sample = blank_sample(waiters, waiter, time);
        uint64_t unclaimed = wait_pool_share(pool, waiters->emitter, &sample);
        if (unclaimed > 0) {
            sample.stack = marked_stack(waiters, &(struct call_chain){0},
                                        sort == POOL_PREEMPTED ? WAIT_PREEMPTED
                                        : sort == POOL_WOKEN   ? WAIT_RUNNABLE
                                                               : WAIT_OTHER);
            sample.weight = unclaimed;
            emit_sample(waiters->emitter, sample);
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
    if (waiter->object && slept_until >= waiter->looked) {
        waiter->hold.subject.marker = waiter->object;
        waiter->object = NULL;
        waiter->stack = 0;
    }
}

/* The chance that a wait like this one gets a stack. */
static double chance_of_stack(const struct waiters *waiters, enum pool_class sort,
                              uint64_t duration)
{
    double at_switch = waiters->switch_period ? 1 / (double)waiters->switch_period : 0;
    double by_look = sort == POOL_PREEMPTED ? 0 : look_history_chance(&waiters->looks, duration);
    return 1 - (1 - at_switch) * (1 - by_look);
}

static bool is_on_file(enum wait_kind kind)
{
    return kind == WAIT_NETWORK || kind == WAIT_DISK;
}

static void tally_subject(struct waiters *waiters, const struct wait_subject *subject,
                          uint64_t duration)
{
    bool is_lock = subject->kind == WAIT_LOCK;
    bool has_peer = subject->marker && text_starts_with(subject->marker, MARKER_PEER_PREFIX);
    if (is_lock ? waiters->switch_period != 1
                : duration >= NAMEABLE_WAIT && (is_on_file(subject->kind) || has_peer))
        waiters->tally.obscure += duration;
    if (is_lock && !subject->owner_at)
        waiters->tally.unowned += duration;
}

/* Emits the rest of a wait whose stack is known, and then the time in which it only lacked a CPU.
 */
static void emit_rest(struct waiters *waiters, struct waiter *waiter, uint64_t time,
                      struct wait_pool *pool, double chance)
{
    bool is_whole = !waiter->was_reported;
    bool was_kept_waiting = waiter->woken && waiter->woken + USUAL_WAKING < time;
    uint64_t ends[] = {was_kept_waiting ? waiter->woken : time, time};
    for (size_t i = 0; i <= was_kept_waiting; i++) {
        uint64_t duration = saturating_rise(waiter->from, ends[i]);
        if (i > 0) {
            waiter->hold.subject = (struct wait_subject){WAIT_RUNNABLE};
            waiter->stack = 0;
        }
        emit_part(waiters, waiter, ends[i]);
        if (is_whole)
            wait_pool_claim(pool, waiter->stack, duration, chance);
    }
}

static void end_wait(struct waiters *waiters, struct waiter *waiter, uint64_t time)
{
    check_proof(waiter, time);
    waiter->from += run_account_take_overlap(&waiter->account, saturating_rise(waiter->from, time));
    if (waiter->stack_state == STACK_TOO_LATE && waiter->looked < time && !waiters->switch_period) {
        /* No look can catch that part, so the stacks that looks did catch have no claim on it. */
        waiter->pools[POOL_WOKEN].missed += time - waiter->looked;
        time = waiter->looked;
    }
    uint64_t duration = time > waiter->from ? time - waiter->from : 0;
    enum pool_class sort = waiter->is_preempted    ? POOL_PREEMPTED
                           : duration < BRIEF_WAIT ? POOL_BRIEF
                                                   : POOL_BLOCKED;
    if (waiter->stack_state == STACK_KNOWN) {
        double chance = waiter->was_reported ? 1 : chance_of_stack(waiters, sort, duration);
        if (!waiter->is_preempted)
            tally_subject(waiters, &waiter->hold.subject, duration);
        emit_rest(waiters, waiter, time, &waiter->pools[sort], chance);
        holds_end(&waiters->holds, &waiter->hold, time, chance > 0 ? 1 / chance : 1);
    } else if (!waiter->is_unsure || !waiter->was_reported) {
        waiter->pools[sort].missed += duration;
        if (sort == POOL_BLOCKED)
            waiters->tally.missed += duration;
    }
}

/* Whatever was known of its wait no longer holds. */
static void forget_wait(struct waiters *waiters, struct waiter *waiter)
{
    holds_drop(&waiters->holds, &waiter->hold);
    waiter->stack = 0;
    waiter->woken = waiter->waker = 0;
    waiter->object = NULL;
    waiter->lacks_object = false;
}

/* Its wait, if it has one, ends at `time`: it is emitted, or without a stack goes into a pool. */
static void waiter_switch_in(struct waiters *waiters, struct waiter *waiter, uint64_t time)
{
    if (waiter->is_waiting)
        end_wait(waiters, waiter, time);
    forget_wait(waiters, waiter);
    waiter->is_waiting = false;
    waiter->stack_state = STACK_NONE;
}

static void waiter_switch_out(struct waiters *waiters, struct waiter *waiter,
                              const struct perf_record *record)
{
    waiters->tally.switches++;
    waiter_confirm_running(waiter);
    run_account_stop(&waiter->account, record->time);
    waiter->is_waiting = true;
    waiter->is_unsure = waiter->was_reported = false;
    waiter->is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    waiter->from = record->time;
    forget_wait(waiters, waiter);
    /* Once a thread has blocked, it has moved on from where it was last seen running. */
    if (!waiter->is_preempted)
        waiter->running.places.count = 0;
    bool is_known = waiter->stack_state == STACK_AWAITS_SWITCH || has_stand_in(waiters, waiter);
    waiter->stack_state = is_known ? STACK_KNOWN : STACK_NONE;
    if (!is_known || waiter->is_preempted)
        return;
    enum wait_kind kind = waiter->hold.subject.kind;
    waiter->lacks_object = is_on_file(kind) || kind == WAIT_POLL || kind == WAIT_PIPE ||
                           (kind == WAIT_LOCK && !waiter->hold.subject.marker);
    holds_begin(&waiters->holds, &waiter->hold, record->time);
}

static void waiter_report(struct waiters *waiters, struct waiter *waiter, uint64_t horizon,
                          bool is_last)
{
    check_proof(waiter, horizon);
    if (waiter->is_waiting && !waiter->is_unsure && is_last)
        waiter_switch_in(waiters, waiter, horizon);
    else if (waiter->is_waiting && waiter->stack_state == STACK_KNOWN && !waiter->lacks_object &&
             !waiter->object)
        emit_part(waiters, waiter, waiter->woken ? waiter->woken : horizon);
    waiter_share_missed(waiters, waiter, horizon, is_last);
}

/* It may have been asleep since `since`, but no record says so. */
static void waiter_doubt(struct waiters *waiters, struct waiter *waiter, uint64_t since)
{
    waiter->account.since = 0;
    waiter->is_waiting = waiter->is_unsure = true;
    waiter->is_preempted = false;
    waiter->stack_state = STACK_NONE;
    forget_wait(waiters, waiter);
    waiter->from = since;
}

static void waiter_look_for_object(struct waiters *waiters, struct waiter *waiter)
{
    struct wait_look look = {waiter->thread};
    bool is_asleep = waiters->looker->look(waiters->looker, &look) == LOOK_ASLEEP;
    waiter->lacks_object = is_asleep && look.subject.is_unnamed_yet;
    if (is_asleep && look.subject.marker) {
        waiter->object = look.subject.marker;
        waiter->looked = look.time;
    }
}

static void waiter_look(struct waiters *waiters, struct waiter *waiter)
{
    waiter->chain.places.count = 0;
    waiter->chain.truncated = false;
    struct wait_look look = {waiter->thread, waiter->is_unsure, .chain = &waiter->chain};
    enum look_result result = waiters->looker->look(waiters->looker, &look);
    if (result == LOOK_ASLEEP) {
        waiter->stack_state = STACK_AWAITS_PROOF;
        waiter->hold.subject = look.subject;
        waiter->lacks_object = look.subject.is_unnamed_yet;
        waiter->looked = look.time;
        holds_begin(&waiters->holds, &waiter->hold, waiter->from);
    } else if (waiter->is_unsure) {
        /* If it runs, its next record is a switch out, which discards this. */
        waiter->is_preempted = true;
        waiter->is_waiting = result == LOOK_AWAKE;
    } else if (result == LOOK_AWAKE) {
        waiter->stack_state = STACK_TOO_LATE;
        waiter->looked = look.time;
    }
}

static void waiter_forget_stacks(struct waiter *waiter)
{
    waiter->stack = 0;
    for (size_t i = 0; i < POOL_COUNT; i++) {
        VEC_FREE(&waiter->pools[i].claims);
        waiter->pools[i].has_fresh_claim = false;
    }
}

static void waiter_free(struct task_slot *slot, void *state)
{
    struct waiter *waiter = state;
    holds_drop(&CONTAINER_OF(slot, struct waiters, slot)->holds, &waiter->hold);
    VEC_FREE(&waiter->chain.places);
    VEC_FREE(&waiter->running.places);
    waiter_forget_stacks(waiter);
    free(waiter);
}

struct waiters *waiters_new(struct ingest *ingest, struct emitter *emitter, event_id event,
                            event_id blame, struct wait_looker *looker)
{
    struct waiters *waiters = xmalloc(sizeof *waiters);
    *waiters = (struct waiters){ingest,
                                emitter,
                                looker,
                                event,
                                .holds.blame = {ingest, emitter, blame},
                                .tasks = ingest_tasks(ingest),
                                .slot = {waiter_free},
                                .epoch = emitter->epoch};
    return waiters;
}

void waiters_free(struct waiters *waiters)
{
    tasks_release_slot(waiters->tasks, &waiters->slot);
    holds_free(&waiters->holds);
    free(waiters);
}

void waiters_set_switch_period(struct waiters *waiters, uint64_t period)
{
    waiters->switch_period = period;
}

void waiters_set_looks_late(struct waiters *waiters, bool are_late)
{
    waiters->looks_are_late = are_late;
}

/* NULL if the thread has none, or is NULL itself. */
static struct waiter *waiter_of(const struct waiters *waiters, const struct thread *thread)
{
    return thread ? task_state(&thread->states, &waiters->slot) : NULL;
}

/* NULL for the idle task, and for a thread that has lost its number. */
static struct waiter *find_or_add(struct waiters *waiters, uint32_t pid, uint32_t tid)
{
    if (tid == 0 || tid == UINT32_MAX)
        return NULL;
    struct thread *thread = tasks_find(waiters->tasks, pid, tid);
    struct waiter *waiter = waiter_of(waiters, thread);
    if (waiter)
        return waiter;
    waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){.thread = thread, .hold.thread = thread};
    task_set_state(&thread->states, &waiters->slot, waiter);
    return waiter;
}

/* The first waiter from thread `*index` on, which it moves past that one. NULL after the last. */
static struct waiter *next_waiter(const struct waiters *waiters, size_t *index)
{
    struct waiter *waiter = NULL;
    while (!waiter && *index < tasks_thread_count(waiters->tasks))
        waiter = waiter_of(waiters, tasks_thread_at(waiters->tasks, (*index)++));
    return waiter;
}

static void retire(struct waiters *waiters, struct waiter *waiter, uint64_t time)
{
    waiter_share_missed(waiters, waiter, time, true);
    task_set_state(&waiter->thread->states, &waiters->slot, NULL);
    waiter_free(&waiters->slot, waiter);
}

static void follow_epoch(struct waiters *waiters)
{
    if (waiters->epoch == waiters->emitter->epoch)
        return;
    waiters->epoch = waiters->emitter->epoch;
    memset(waiters->markers, 0, sizeof waiters->markers);
    struct waiter *waiter;
    for (size_t i = 0; (waiter = next_waiter(waiters, &i));)
        waiter_forget_stacks(waiter);
}

static void see_switch(struct waiters *waiters, const struct perf_record *record)
{
    struct waiter *waiter = find_or_add(waiters, record->pid, record->tid);
    if (!waiter)
        return;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        waiter_switch_out(waiters, waiter, record);
        return;
    }
    waiter_switch_in(waiters, waiter, record->time);
    run_account_start(&waiter->account, record->time);
}

void waiters_see(struct waiters *waiters, const struct perf_record *record)
{
    follow_epoch(waiters);
    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        see_switch(waiters, record);
        return;
    }
    /* Each of these ends the thread as we knew it: by its number, or by its name. */
    if (record->type != PERF_RECORD_EXIT && record->type != PERF_RECORD_FORK &&
        !perf_record_is_exec(record))
        return;
    struct waiter *waiter = waiter_of(waiters, tasks_known_thread(waiters->tasks, record->tid));
    if (waiter)
        retire(waiters, waiter, record->time);
    if (record->type == PERF_RECORD_COMM &&
        (waiter = find_or_add(waiters, record->pid, record->tid)))
        run_account_start(&waiter->account, record->time);
}

void waiters_see_switch_sample(struct waiters *waiters, const struct perf_record *record,
                               enum wait_kind kind)
{
    struct waiter *waiter = find_or_add(waiters, record->pid, record->tid);
    if (!waiter)
        return;
    ingest_unwind(waiters->ingest, record, &waiter->chain);
    holds_drop(&waiters->holds, &waiter->hold);
    struct wait_looker *looker = waiters->looker;
    waiter->hold.subject = kind == WAIT_FUTEX && looker->identify
                               ? looker->identify(looker, waiter->thread, record, &waiter->chain)
                               : (struct wait_subject){kind};
    waiter->is_waiting = false;
    waiter->stack_state = STACK_AWAITS_SWITCH;
}

void waiters_see_running_sample(struct waiters *waiters, const struct perf_record *record)
{
    struct waiter *waiter = find_or_add(waiters, record->pid, record->tid);
    if (waiter)
        ingest_unwind(waiters->ingest, record, &waiter->running);
}

void waiters_see_clock_sample(struct waiters *waiters, const struct perf_record *record)
{
    struct waiter *waiter = find_or_add(waiters, record->pid, record->tid);
    if (!waiter)
        return;
    waiter_confirm_running(waiter);
    run_account_sample(&waiter->account, record->time, record->sample.period);
    if (!waiters->holds.blame.is_needed)
        return;
    if (waiters->switch_period != 0)
        ingest_unwind(waiters->ingest, record, &waiter->running);
    blame_note(&waiters->holds.blame, waiter->thread,
               (struct holder_activity){record->time, record->time, record->sample.period,
                                        ingest_chain_stack(waiters->ingest, &waiter->running)});
}

void waiters_see_wakeup(struct waiters *waiters, uint32_t tid, uint32_t waker, uint64_t time)
{
    struct waiter *waiter = waiter_of(waiters, tasks_known_thread(waiters->tasks, tid));
    if (!waiter || !waiter->is_waiting || waiter->is_preempted || waiter->woken)
        return;
    check_proof(waiter, time);
    waiter->woken = time;
    if (waiter->stack_state != STACK_KNOWN ||
        !waiter_of(waiters, tasks_known_thread(waiters->tasks, waker)))
        return;
    waiter->waker = waker;
    holds_wake(&waiters->holds, &waiter->hold, waker, time);
}

void waiters_assume_asleep(struct waiters *waiters, uint32_t pid, uint32_t tid, uint64_t since)
{
    struct waiter *waiter = waiter_of(waiters, tasks_known_thread(waiters->tasks, tid))
                                ? NULL
                                : find_or_add(waiters, pid, tid);
    if (waiter)
        waiter_doubt(waiters, waiter, since);
}

void waiters_distrust(struct waiters *waiters, uint64_t time)
{
    struct waiter *waiter;
    for (size_t i = 0; (waiter = next_waiter(waiters, &i));) {
        waiter->was_reported &= waiter->is_waiting && !waiter->is_preempted;
        uint64_t earliest = time - MIN(time, LONGEST_DOUBT);
        waiter_doubt(waiters, waiter, waiter->was_reported ? MAX(waiter->from, earliest) : time);
    }
}

size_t waiters_look(struct waiters *waiters, uint64_t horizon, size_t most)
{
    look_history_add(&waiters->looks, horizon);
    size_t looks = 0;
    size_t count = tasks_thread_count(waiters->tasks);
    for (size_t left = count; left > 0 && looks < most; left--) {
        struct waiter *waiter =
            waiter_of(waiters, tasks_thread_at(waiters->tasks, waiters->next_look++ % count));
        if (!waiter || !waiter->is_waiting || waiter->is_preempted ||
            (waiter->stack_state != STACK_NONE && !waiter->lacks_object))
            continue;
        check_proof(waiter, horizon);
        (waiter->lacks_object ? waiter_look_for_object : waiter_look)(waiters, waiter);
        looks++;
    }
    holds_read_owners(&waiters->holds, horizon);
    return looks;
}

/* On whole CPUs, a thread's very last switch comes after its EXIT, and looks like a wait. */
static bool has_vanished(const struct waiters *waiters, const struct waiter *waiter)
{
    bool is_doubtful = waiter->is_waiting ? !waiter->was_reported : waiter->is_unsure;
    return is_doubtful && waiters->looker->exists &&
           !waiters->looker->exists(waiters->looker, waiter->thread->process->pid,
                                    waiter->thread->tid);
}

void waiters_report(struct waiters *waiters, uint64_t horizon, bool is_last)
{
    follow_epoch(waiters);
    holds_find_deadlocks(&waiters->holds, horizon);
    struct waiter *waiter;
    for (size_t i = 0; (waiter = next_waiter(waiters, &i));) {
        if (has_vanished(waiters, waiter))
            retire(waiters, waiter, horizon);
        else
            waiter_report(waiters, waiter, horizon, is_last);
    }
    holds_charge_long(&waiters->holds, horizon);
}

struct wait_tally waiters_tally(const struct waiters *waiters)
{
    return waiters->tally;
}

struct wait_tally waiters_take_tally(struct waiters *waiters)
{
    struct wait_tally tally = waiters->tally;
    waiters->tally = (struct wait_tally){0};
    return tally;
}
