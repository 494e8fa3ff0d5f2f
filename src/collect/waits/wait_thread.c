#include "collect/waits/wait_thread.h"

#include "base/clock.h"

/* A look takes about this long, so it says nothing of shorter waits. */
#define BRIEF_WAIT (50 * MICROSECOND)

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

void waiter_confirm_running(struct waiter *waiter)
{
    if (waiter->is_unsure && !waiter->was_reported)
        run_account_start(&waiter->account, waiter->from);
}

static void emit_unsampled(struct waits *waits, struct waiter *waiter, uint64_t time, bool is_last)
{
    if (is_last && waiter->is_waiting && waiter->is_preempted)
        waiter_confirm_running(waiter);
    uint64_t unsampled = run_account_settle(&waiter->account, time, is_last);
    if (!waits->clock || unsampled == 0)
        return;
    struct sample_record sample = blank_sample(waits, waiter, time);
    sample.event = waits->clock;
    sample.stack = emit_stack(waits->emitter, 0, emit_marker(waits->emitter, MARKER_NOT_SAMPLED));
    sample.weight = unsampled;
    emit_sample(waits->emitter, sample);
}

void waiter_share_missed(struct waits *waits, struct waiter *waiter, uint64_t time, bool is_last)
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

void waiter_switch_in(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    if (waiter->is_waiting)
        end_wait(waits, waiter, time);
    waiter->is_waiting = false;
    waiter->stack_state = STACK_NONE;
}

void waiter_switch_out(struct waits *waits, struct waiter *waiter, const struct perf_record *record)
{
    waits->tally.switches++;
    waiter_confirm_running(waiter);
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

void waiter_report(struct waits *waits, struct waiter *waiter, uint64_t horizon, bool is_last)
{
    check_proof(waiter, horizon);
    if (waiter->is_waiting && !waiter->is_unsure && is_last)
        waiter_switch_in(waits, waiter, horizon);
    else if (waiter->is_waiting && waiter->stack_state == STACK_KNOWN)
        emit_part(waits, waiter, horizon);
    waiter_share_missed(waits, waiter, horizon, is_last);
}

void waiter_doubt(struct waiter *waiter, uint64_t since)
{
    waiter->account.since = 0;
    waiter->is_waiting = waiter->is_unsure = true;
    waiter->is_preempted = false;
    waiter->stack_state = STACK_NONE;
    waiter->stack = 0;
    waiter->from = since;
}

void waiter_look(struct waits *waits, struct waiter *waiter)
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

void waiter_forget_stacks(struct waiter *waiter)
{
    waiter->stack = 0;
    for (size_t i = 0; i < POOL_COUNT; i++)
        wait_pool_forget(&waiter->pools[i]);
}

void waiter_free(struct waiter *waiter)
{
    VEC_FREE(&waiter->chain.places);
    VEC_FREE(&waiter->running.places);
    waiter_forget_stacks(waiter);
    free(waiter);
}
