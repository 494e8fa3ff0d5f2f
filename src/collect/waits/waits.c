#include "collect/waits/waits.h"

#include "base/clock.h"
#include "collect/waits/wait_thread.h"

/* How far back a long sleeper is believed to have slept on, across a loss of records. */
#define LONGEST_DOUBT (600 * MILLISECOND)

struct waits *waits_new(struct ingest *ingest, struct emitter *emitter, event_id event,
                        struct wait_looker *looker)
{
    struct waits *waits = xmalloc(sizeof *waits);
    *waits = (struct waits){ingest, emitter, looker, event, .epoch = emitter->epoch};
    return waits;
}

void waits_free(struct waits *waits)
{
    if (!waits)
        return;
    VEC_EACH (entry, &waits->waiters.entries)
        waiter_free(entry->object);
    registry_free(&waits->waiters);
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

/* NULL for the idle task, and for a thread that has lost its number. */
static struct waiter *find_or_add(struct waits *waits, uint32_t pid, uint32_t tid)
{
    struct waiter *waiter = registry_get(&waits->waiters, tid);
    if (waiter || tid == 0 || tid == UINT32_MAX)
        return waiter;
    waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){.pid = pid, .tid = tid};
    registry_put(&waits->waiters, tid, waiter);
    return waiter;
}

static void retire(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    waiter_share_missed(waits, waiter, time, true);
    registry_remove(&waits->waiters, waiter->tid, waiter);
    waiter_free(waiter);
}

static void follow_epoch(struct waits *waits)
{
    if (waits->epoch == waits->emitter->epoch)
        return;
    waits->epoch = waits->emitter->epoch;
    memset(waits->markers, 0, sizeof waits->markers);
    VEC_EACH (entry, &waits->waiters.entries)
        waiter_forget_stacks(entry->object);
}

static void see_switch(struct waits *waits, const struct perf_record *record)
{
    struct waiter *waiter = find_or_add(waits, record->pid, record->tid);
    if (!waiter)
        return;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        waiter_switch_out(waits, waiter, record);
        return;
    }
    waiter_switch_in(waits, waiter, record->time);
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
        !perf_record_is_exec(record))
        return;
    struct waiter *waiter = registry_get(&waits->waiters, record->tid);
    if (waiter)
        retire(waits, waiter, record->time);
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
    waiter_confirm_running(waiter);
    run_account_sample(&waiter->account, record->time, record->sample.period);
}

void waits_assume_asleep(struct waits *waits, uint32_t pid, uint32_t tid, uint64_t since)
{
    struct waiter *waiter =
        registry_get(&waits->waiters, tid) ? NULL : find_or_add(waits, pid, tid);
    if (waiter)
        waiter_doubt(waiter, since);
}

void waits_distrust(struct waits *waits, uint64_t time)
{
    VEC_EACH (entry, &waits->waiters.entries) {
        struct waiter *waiter = entry->object;
        waiter->was_reported &= waiter->is_waiting && !waiter->is_preempted;
        uint64_t earliest = time - MIN(time, LONGEST_DOUBT);
        waiter_doubt(waiter, waiter->was_reported ? MAX(waiter->from, earliest) : time);
    }
}

size_t waits_look(struct waits *waits, uint64_t horizon, size_t most)
{
    look_history_add(&waits->looks, horizon);
    size_t looks = 0;
    size_t count = waits->waiters.entries.count;
    for (size_t left = count; left > 0 && looks < most; left--) {
        struct waiter *waiter = waits->waiters.entries.items[waits->next_look++ % count].object;
        if (waiter->is_waiting && !waiter->is_preempted && waiter->stack_state == STACK_NONE) {
            waiter_look(waits, waiter);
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
    for (size_t i = waits->waiters.entries.count; i-- > 0;) {
        struct waiter *waiter = waits->waiters.entries.items[i].object;
        if (has_vanished(waits, waiter))
            retire(waits, waiter, horizon);
        else
            waiter_report(waits, waiter, horizon, is_last);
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
