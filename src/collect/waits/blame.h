/*
 * Charges the time for which a thread was held up to what its holder did meanwhile, running or
 * waiting. That says why the hold was long, which the stack at its release would not.
 */
#ifndef STACKTOP_COLLECT_WAITS_BLAME_H
#define STACKTOP_COLLECT_WAITS_BLAME_H

#include "ingest/ingest.h"
#include "process/tasks.h"

/* A wait of a thread or, if it takes no time, one of its samples. */
struct holder_activity {
    uint64_t from;
    uint64_t to;
    uint64_t weight;
    stack_id stack;
    uint32_t held_up_by; /* the tid of a holder whose lock it then took over, or 0 */
};

/* Starts zeroed but for the first three, and must not move. */
struct blame {
    struct ingest *ingest;
    struct emitter *emitter;
    event_id event;
    struct task_slot slot;
    uint32_t epoch;
    uint64_t draws;
    bool is_needed; /* somebody has been held up, so activities are worth noting */
};

struct charge {
    uint32_t holder; /* a tid */
    uint64_t from;
    uint64_t to;
    const char *marker; /* of the lock, or NULL */
    double scale;       /* how many waits this one stands for */
};

/* Remembers what a thread did. Each thread's activities must come in order. */
void blame_note(struct blame *blame, struct thread *thread, struct holder_activity activity);

/* Emits the holder's activities in that time as samples. */
void blame_charge(struct blame *blame, struct charge charge);

/* Releases what the threads hold. */
void blame_close(struct blame *blame);

#endif
