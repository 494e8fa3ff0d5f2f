/*
 * Who holds up whom. A holder is known by waking a waiter, or from the lock's own memory. Either
 * tells who held the lock since it last changed hands, for all its waiters.
 */
#ifndef STACKTOP_COLLECT_WAITS_HOLDS_H
#define STACKTOP_COLLECT_WAITS_HOLDS_H

#include "collect/waits/blame.h"
#include "collect/waits/wait_object.h"

/* A thread that another may be holding up. Embed it. It must not move while it is listed. */
struct hold {
    const struct thread *thread;
    struct wait_subject subject;
    uint64_t charged; /* up to when its wait is */
    uint32_t holder;  /* a tid, or 0 */
    uint64_t seen;    /* when the lock's memory first named that holder */
    bool is_listed;
    bool is_deadlocked;
};

/* Starts zeroed but for what `blame` needs. */
struct holds {
    struct blame blame;
    VEC(struct hold *) listed;
};

/* Lists a wait that began at `from`, if another thread can be to blame for such a wait. */
void holds_begin(struct holds *holds, struct hold *hold, uint64_t from);

/* The thread `waker` of the target has woken it. */
void holds_wake(struct holds *holds, struct hold *hold, uint32_t waker, uint64_t time);

/* Its wait, which stands for `scale` like it, is over. Accepts one that is not listed. */
void holds_end(struct holds *holds, struct hold *hold, uint64_t time, double scale);

/* Takes a wait off the list, if it is on it, and charges nobody. */
void holds_drop(struct holds *holds, struct hold *hold);

/* Reads the holders of the locks that keep them. Records are known up to `horizon`. */
void holds_read_owners(struct holds *holds, uint64_t horizon);

/* Sets `is_deadlocked` in each cycle of holds. */
void holds_find_deadlocks(struct holds *holds, uint64_t horizon);

/* Charges the holds that go on, once their holders' activities are noted up to `horizon`. */
void holds_charge_long(struct holds *holds, uint64_t horizon);

/* Releases the memory. */
void holds_free(struct holds *holds);

#endif
