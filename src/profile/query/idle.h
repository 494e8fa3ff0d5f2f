/* Tells a thread that has nothing to do from one that is held up. */
#ifndef STACKTOP_PROFILE_QUERY_IDLE_H
#define STACKTOP_PROFILE_QUERY_IDLE_H

#include "profile/model/profile.h"
#include "profile/model/store.h"
#include "stream/waits.h"

enum idleness {
    IDLE_NO,       /* held up: by a lock, a disk or a peer, or in the midst of work */
    IDLE_PROBABLY, /* a sleep or the like, in a thread that hardly ever runs */
    IDLE_SURELY,   /* on a condition, in an event loop or at a terminal */
};

/* What the threads did over the whole run. Starts zeroed; empty `of_thread` at each change. */
struct habits {
    VEC(struct habit) of_thread;
    struct map holding; /* the stacks and threads that others have waited for, at a lock */
};

/* Judges a cell: a wait, or CPU time, which is idle only in a thread that is never held up. */
enum idleness idleness_of(struct habits *habits, struct profile *profile, const struct cell *cell);

/* The event whose stacks are those of holders, or 0. */
event_id profile_blame_event(const struct profile *profile);

/* The outermost function at the end of a stored stack; for the empty one, one without a name. */
const struct function *stack_leaf(struct profile *profile, stack_id stack);

/* What a function says of the object of a wait. */
enum wait_object function_wait_object(const struct function *function);

#endif
