/* What a process's sockets are connected to, from the tables of its network namespace in /proc. */
#ifndef STACKTOP_OS_SOCKETS_H
#define STACKTOP_OS_SOCKETS_H

#include "base/containers/buffer.h"

#include <sys/types.h>

struct socket_end {
    bool is_outgoing;  /* the process has called a peer, rather than being called */
    char address[112]; /* the peer's if so, else the port or path that it serves on, or "" */
};

enum {
    SOCKET_TABLES = 5
};

/* The tables as they were last read. Starts zeroed. */
struct sockets {
    struct buffer tables[SOCKET_TABLES];
    uint64_t rested_at; /* when the reading so far will have been made up for */
};

/*
 * Describes the socket with this descriptor and inode. Reading a table again takes milliseconds and
 * is rationed, so the result is false if the socket is new and must be asked for again later.
 */
bool sockets_find(struct sockets *sockets, pid_t task, int descriptor, uint64_t inode,
                  struct socket_end *end);

/* Releases the memory. */
void sockets_free(struct sockets *sockets);

#endif
