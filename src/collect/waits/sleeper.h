/* Looks at a sleeping thread through /proc and its memory, without stopping or waking it. */
#ifndef STACKTOP_COLLECT_WAITS_SLEEPER_H
#define STACKTOP_COLLECT_WAITS_SLEEPER_H

#include "collect/waits/waiters.h"

/* Starts zeroed, apart from the first three. Free `stack` at the end. */
struct sleeper_reader {
    struct ingest *ingest;
    struct wait_kinds *kinds;
    struct object_namer *namer;
    struct buffer stack;
    bool was_forbidden; /* some thread's stack could not be read for want of permission */
};

/* Fills in the look's subject, chain and time if the thread is asleep. */
enum look_result sleeper_look(struct sleeper_reader *reader, struct wait_look *look);

#endif
