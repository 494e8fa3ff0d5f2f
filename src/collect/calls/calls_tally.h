/* Sums the calls of one function or system call between two of its RECORD_CALLS. */
#ifndef STACKTOP_COLLECT_CALLS_CALLS_TALLY_H
#define STACKTOP_COLLECT_CALLS_CALLS_TALLY_H

#include "base/histogram.h"
#include "stream/emitter.h"

/* Starts zeroed but for `name`, which it owns, `flags` and `callers`. */
struct call_tally {
    char *name;
    uint32_t flags; /* enum calls_flag */
    event_id callers;
    uint64_t count;

    uint64_t total;
    uint64_t longest;
    struct histogram latencies;
    VEC(struct tally) errors;
    bool was_sent;
    uint32_t sent_flags;
};

/* Notes how long a call took. The part spent in calls of itself is in the total already. */
void call_tally_time(struct call_tally *tally, uint64_t duration, uint64_t recursive);

/* Notes that a call failed with an errno. */
void call_tally_fail(struct call_tally *tally, uint32_t number);

/* Emits what is new, if anything, and starts again from zero. The first record may be empty. */
void call_tally_send(struct call_tally *tally, struct emitter *emitter, uint64_t time);

/* Releases the memory. */
void call_tally_free(struct call_tally *tally);

#endif
