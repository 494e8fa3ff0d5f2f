/* What a waiting thread waits for: which lock, file or peer. */
#ifndef STACKTOP_COLLECT_WAITS_WAIT_OBJECT_H
#define STACKTOP_COLLECT_WAITS_WAIT_OBJECT_H

#include "base/containers/intern.h"
#include "collect/waits/wait_kind.h"
#include "ingest/ingest.h"
#include "os/proc.h"
#include "os/sockets.h"

struct wait_subject {
    enum wait_kind kind;
    const char *marker;  /* one of those in stream/waits.h, or NULL; it lasts as the namer does */
    uint64_t lock;       /* its address; 0 if each waiter sleeps on a word of its own */
    uint64_t owner_at;   /* where the lock keeps the tid of its holder, or 0 */
    bool is_unnamed_yet; /* a later look may find its marker */
};

/* Starts zeroed but for the first. */
struct object_namer {
    struct ingest *ingest;
    struct intern markers;
    struct map rule_of_place;
    struct map marker_of_lock;
    struct map marker_of_socket;
    struct sockets sockets;
};

/* Tells a lock from a condition, by the arguments of futex(2) and the functions that led there. */
struct wait_subject object_of_futex(struct object_namer *namer, const struct thread *thread,
                                    const uint64_t *arguments, const struct call_chain *chain);

/* Sets the marker, if any, for the file or socket in a system call that is still under way. */
void object_of_descriptor(struct object_namer *namer, const struct thread *thread, int descriptor,
                          bool is_sending, struct wait_subject *subject);

/* Releases the memory. */
void object_namer_free(struct object_namer *namer);

#endif
