/*
 * Estimates how long threads wait for Python's GIL, as COUNTER_GIL_WAIT, by asking /proc about a
 * few of them now and then. It costs the target nothing, so it runs whether or not waits are shown.
 */
#ifndef STACKTOP_COLLECT_SCRIPTS_GIL_QUEUE_H
#define STACKTOP_COLLECT_SCRIPTS_GIL_QUEUE_H

#include "perf/attachment.h"
#include "runtime/python/python.h"

/* Starts zeroed but for the first, and must not move. */
struct gil_queue {
    struct attachment *attachment;
    struct task_slot slot;
    size_t turn;     /* among the threads */
    uint64_t looked; /* when, or 0 */
    uint64_t reported;
    uint64_t waited; /* since then */
    bool has_seen_waits;
};

/* Starts to look at the threads of a process. */
void gil_queue_add(struct gil_queue *queue, struct process *process, struct python_statics statics);

/* Looks at some threads, unless it has just done so. */
void gil_queue_look(struct gil_queue *queue);

/* Emits the counter, from the first wait on. */
void gil_queue_report(struct gil_queue *queue);

/* Releases what the processes hold. */
void gil_queue_close(struct gil_queue *queue);

#endif
