#include "collect/waits/holds.h"

#include "base/clock.h"

/* An owner is read later than the records, so only one that has stayed this long is certain. */
#define SETTLED (100 * MILLISECOND)

void holds_begin(struct holds *holds, struct hold *hold, uint64_t from)
{
    enum wait_kind kind = hold->subject.kind;
    if (hold->is_listed || (kind != WAIT_LOCK && kind != WAIT_PIPE && kind != WAIT_NETWORK))
        return;
    *hold = (struct hold){hold->thread, hold->subject, from, .is_listed = true};
    holds->blame.is_needed |= kind == WAIT_LOCK;
    VEC_PUSH(&holds->listed, hold);
}

static bool share_lock(const struct hold *first, const struct hold *second)
{
    return first == second || (first->subject.lock && first->subject.lock == second->subject.lock &&
                               first->thread->process == second->thread->process);
}

static void charge_until(struct holds *holds, struct hold *hold, uint64_t time, double scale)
{
    const char *lock = hold->subject.kind == WAIT_LOCK ? hold->subject.marker : NULL;
    if (hold->holder && hold->holder != hold->thread->tid && hold->seen <= time &&
        hold->charged < time)
        blame_charge(&holds->blame,
                     (struct charge){hold->holder, hold->charged, time, lock, scale});
    hold->charged = MAX(hold->charged, time);
}

void holds_drop(struct holds *holds, struct hold *hold)
{
    if (hold->is_listed)
        VEC_REMOVE(&holds->listed, hold);
    hold->is_listed = hold->is_deadlocked = false;
}

void holds_wake(struct holds *holds, struct hold *hold, uint32_t waker, uint64_t time)
{
    if (!hold->is_listed)
        return;
    holds->blame.is_needed = true;
    VEC_EACH (other, &holds->listed) {
        if (!share_lock(hold, *other))
            continue;
        (*other)->holder = waker;
        (*other)->seen = 0;
        charge_until(holds, *other, time, 1);
        (*other)->holder = 0;
    }
    holds_drop(holds, hold);
}

/* An owner that was read after the lock changed hands is the next one, and so it stays. */
void holds_end(struct holds *holds, struct hold *hold, uint64_t time, double scale)
{
    if (!hold->is_listed)
        return;
    VEC_EACH (other, &holds->listed) {
        if (!share_lock(hold, *other))
            continue;
        charge_until(holds, *other, time, *other == hold ? scale : 1);
        if ((*other)->seen <= time)
            (*other)->holder = 0;
    }
    holds_drop(holds, hold);
}

/* The lock has the number by which the holder's own pid namespace knows it. */
static uint32_t outer_tid(const struct holds *holds, const struct thread *waiter, pid_t inner)
{
    const struct tasks *tasks = ingest_tasks(holds->blame.ingest);
    const struct thread *same = tasks_known_thread(tasks, (uint32_t)inner);
    struct proc_status status;
    if (same && same->process == waiter->process)
        return same->tid;
    if (!proc_read_status((pid_t)waiter->tid, &status) || status.inner_tid == (pid_t)waiter->tid)
        return same ? same->tid : 0;
    for (size_t i = 0; i < tasks_thread_count(tasks); i++) {
        const struct thread *thread = tasks_thread_at(tasks, i);
        if (thread->process == waiter->process && proc_read_status((pid_t)thread->tid, &status) &&
            status.inner_tid == inner)
            return thread->tid;
    }
    return 0;
}

static uint32_t read_owner(const struct holds *holds, const struct hold *hold)
{
    pid_t owner = 0;
    proc_read_memory((pid_t)hold->thread->tid, hold->subject.owner_at, &owner, sizeof owner);
    return owner > 0 ? outer_tid(holds, hold->thread, owner) : 0;
}

void holds_read_owners(struct holds *holds, uint64_t horizon)
{
    const struct hold *last = NULL;
    uint32_t owner = 0;
    VEC_EACH (listed, &holds->listed) {
        struct hold *hold = *listed;
        if (!hold->subject.owner_at)
            continue;
        if (!last || !share_lock(last, hold))
            owner = read_owner(holds, hold);
        last = hold;
        if (owner == 0 || owner == hold->holder)
            continue;
        if (hold->holder)
            charge_until(holds, hold, horizon, 1);
        hold->holder = owner;
        hold->seen = clock_now();
    }
}

static bool is_settled(const struct hold *hold, uint64_t horizon)
{
    return hold->holder && hold->seen + SETTLED <= horizon;
}

void holds_charge_long(struct holds *holds, uint64_t horizon)
{
    VEC_EACH (listed, &holds->listed)
        if (is_settled(*listed, horizon))
            charge_until(holds, *listed, horizon, 1);
}

void holds_find_deadlocks(struct holds *holds, uint64_t horizon)
{
    struct map holder_of = {0};
    VEC_EACH (listed, &holds->listed)
        if (is_settled(*listed, horizon))
            map_put(&holder_of, (*listed)->thread->tid, 0, (*listed)->holder);
    VEC_EACH (listed, &holds->listed) {
        uint32_t start = (*listed)->thread->tid;
        uint32_t tid = map_get(&holder_of, start, 0);
        for (size_t steps = 0; tid && tid != start && steps < holder_of.count; steps++)
            tid = map_get(&holder_of, tid, 0);
        (*listed)->is_deadlocked = tid == start;
    }
    map_free(&holder_of);
}

void holds_free(struct holds *holds)
{
    blame_close(&holds->blame);
    VEC_FREE(&holds->listed);
}
