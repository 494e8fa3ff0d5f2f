#include "collect/scripts/gil_queue.h"

#include "base/clock.h"

#include <sys/syscall.h>

#define SHORTEST_PAUSE (40 * MILLISECOND)
#define LONGEST_STRETCH (500 * MILLISECOND) /* that one look may stand for */

enum {
    THREADS_PER_LOOK = 4
};

static void release_statics(__attribute__((unused)) struct task_slot *slot, void *statics)
{
    free(statics);
}

void gil_queue_add(struct gil_queue *queue, struct process *process, struct python_statics statics)
{
    struct python_statics *kept = xmalloc(sizeof *kept);
    *kept = statics;
    queue->slot.release = release_statics;
    task_set_state(&process->states, &queue->slot, kept);
}

static bool may_wait(const struct gil_queue *queue, const struct thread *thread)
{
    const struct target *target = queue->attachment->target;
    return thread->process->threads > 1 && !thread->has_exited &&
           task_state(&thread->process->states, &queue->slot) &&
           (target->kind != TARGET_THREADS ||
            target_has_thread(target, (pid_t)thread->process->pid, (pid_t)thread->tid));
}

/* Every other lock that a thread sleeps on lies on the heap or on a stack. */
static bool waits(const struct gil_queue *queue, const struct thread *thread)
{
    const struct python_statics *statics = task_state(&thread->process->states, &queue->slot);
    struct proc_call call;
    return proc_read_call((pid_t)thread->process->pid, (pid_t)thread->tid, &call) &&
           !call.is_running && call.number == SYS_futex &&
           call.arguments[0] - statics->start < statics->size;
}

void gil_queue_look(struct gil_queue *queue)
{
    uint64_t now = clock_now();
    if (!queue->slot.release || !queue->attachment->is_started ||
        now - queue->looked < SHORTEST_PAUSE)
        return;
    uint64_t stretch = queue->looked ? MIN(now - queue->looked, LONGEST_STRETCH) : 0;
    queue->reported = queue->looked ? queue->reported : now;
    queue->looked = now;
    const struct tasks *tasks = ingest_tasks(queue->attachment->ingest);
    size_t count = tasks_thread_count(tasks);
    size_t first = queue->turn;
    uint64_t candidates = 0;
    uint64_t waiters = 0;
    for (size_t i = 0; i < count; i++) {
        size_t at = (first + i) % count;
        const struct thread *thread = tasks_thread_at(tasks, at);
        if (may_wait(queue, thread) && ++candidates <= THREADS_PER_LOOK) {
            waiters += waits(queue, thread);
            queue->turn = at + 1;
        }
    }
    if (waiters > 0)
        queue->waited += stretch * waiters * candidates / MIN(candidates, THREADS_PER_LOOK);
}

void gil_queue_report(struct gil_queue *queue)
{
    queue->has_seen_waits |= queue->waited > 0;
    if (!queue->has_seen_waits || queue->looked == queue->reported)
        return;
    struct counter_record counter = {COUNTER_GIL_WAIT, queue->looked,
                                     queue->looked - queue->reported, queue->waited / MICROSECOND};
    emit_record(queue->attachment->emitter,
                &(struct record){.kind = RECORD_COUNTER, .counter = counter});
    queue->reported = queue->looked;
    queue->waited = 0;
}

void gil_queue_close(struct gil_queue *queue)
{
    if (queue->slot.release)
        tasks_release_slot(ingest_tasks(queue->attachment->ingest), &queue->slot);
}
