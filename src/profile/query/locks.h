/* The locks that threads waited for, with who waited and who held them, and any deadlock. */
#ifndef STACKTOP_PROFILE_QUERY_LOCKS_H
#define STACKTOP_PROFILE_QUERY_LOCKS_H

#include "base/containers/buffer.h"
#include "profile/query/timed_spans.h"

/* The place in the code that accounts for most of the waiting, or of the blame. */
struct lock_party {
    function_path stack; /* root first, as far as the user's code goes; empty if unknown */
    size_t own_frames;   /* at its end */
    uint64_t weight;
    uint64_t whole;
};

struct contended_lock {
    const char *name; /* lasts as long as the profile */
    uint64_t waited;
    uint64_t waits;
    struct lock_party waiter;
    struct lock_party holder;
};

struct deadlocked_thread {
    uint32_t tid;
    const char *name;
    const char *lock; /* that it waits for */
    struct lock_party place;
};

/* Starts zeroed, and can be filled again and again. It does not change when the profile does. */
struct locks {
    VEC(struct contended_lock) list; /* most waited for first */
    VEC(struct deadlocked_thread) deadlocked;
};

/* Finds them in the query's range and threads, whatever its mode. */
void locks_find(struct locks *locks, struct profile *profile, const struct query *query);

/* Appends the short names of the last `most` own frames of a party: "flush > upload". */
void lock_party_describe(struct buffer *out, const struct profile *profile,
                         const struct lock_party *party, size_t most);

/* Releases the memory. */
void locks_free(struct locks *locks);

#endif
