/* The marker frames and the event by which a stream says what threads wait for, and for whom. */
#ifndef STACKTOP_STREAM_WAITS_H
#define STACKTOP_STREAM_WAITS_H

#include "stream/record.h"

#include <string.h>

/* One of these may stand right above the kind of a wait: "[lock: cache_mu]". */
#define MARKER_LOCK_PREFIX "[lock: "
#define MARKER_FILE_PREFIX "[file: "
#define MARKER_PEER_PREFIX "[peer: "     /* that the process has called */
#define MARKER_SOCKET_PREFIX "[socket: " /* on which it serves */
/* Above the lock of a wait that is part of a cycle. */
#define MARKER_DEADLOCK "[deadlock]"

/* The stacks of holders, by the waiting that they caused. Each ends in the marker of a lock, if it
 * was one. */
#define EVENT_NAME_BLAME "blame"

enum wait_object {
    OBJECT_NONE,
    OBJECT_LOCK,
    OBJECT_DEADLOCK,
    OBJECT_FILE, /* from here on, they are as private as arguments */
    OBJECT_SOCKET,
    OBJECT_PEER,
};

/* Which of the markers above a frame's name is, if any. */
static inline enum wait_object wait_object_of(const char *name, size_t size)
{
    static const char *const starts[] = {
        [OBJECT_LOCK] = MARKER_LOCK_PREFIX, [OBJECT_DEADLOCK] = MARKER_DEADLOCK,
        [OBJECT_FILE] = MARKER_FILE_PREFIX, [OBJECT_SOCKET] = MARKER_SOCKET_PREFIX,
        [OBJECT_PEER] = MARKER_PEER_PREFIX,
    };
    if (size == 0 || name[0] != '[' || name[size - 1] != ']')
        return OBJECT_NONE;
    for (enum wait_object object = OBJECT_LOCK; object <= OBJECT_PEER; object++) {
        size_t length = strlen(starts[object]);
        if (size >= length && memcmp(name, starts[object], length) == 0)
            return object;
    }
    return OBJECT_NONE;
}

#endif
