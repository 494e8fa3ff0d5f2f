/* What a thread waits for, told from the kernel functions that it waits in. */
#ifndef STACKTOP_COLLECT_WAITS_WAIT_KIND_H
#define STACKTOP_COLLECT_WAITS_WAIT_KIND_H

#include "base/containers/intern.h"
#include "base/cursor.h"

/* Where a stack shows several, the last one here wins: a page fault may wait for the disk. */
enum wait_kind {
    WAIT_OTHER,
    WAIT_FUTEX, /* until it is known to be one of the next three */
    WAIT_CONDITION,
    WAIT_LOCK,
    WAIT_GIL,
    WAIT_SLEEP,
    WAIT_CHILD,
    WAIT_POLL,
    WAIT_TERMINAL,
    WAIT_NETWORK,
    WAIT_PIPE,
    WAIT_DISK,
    WAIT_PAGE_FAULT,
    WAIT_STOPPED,
    WAIT_PREEMPTED,
    WAIT_RUNNABLE,
    WAIT_KIND_COUNT,
};

struct wait_range {
    uint64_t start;
    uint64_t end;
    enum wait_kind kind;
};

/* Starts zeroed. */
struct wait_kinds {
    struct intern names;
    VEC(enum wait_kind) kind_of_name;
    VEC(struct wait_range) ranges; /* ascending */
    struct wait_range open;        /* the function whose end the next symbol tells */
};

/* The leaf frame of such a wait, as "[wait: lock]". */
const char *wait_kind_marker(enum wait_kind kind);

/* The kind that a kernel function stands for. Compilers' suffixes are ignored. */
enum wait_kind wait_kind_of_function(struct wait_kinds *kinds, const char *name);

/* Takes the next line of kallsyms. False once the kernel's own code has ended, or is hidden. */
bool wait_kinds_add_symbol(struct wait_kinds *kinds, const char *line);

/* The kind that the kernel part of a sample's callchain shows. */
enum wait_kind wait_kind_of_callchain(const struct wait_kinds *kinds, struct cursor callchain);

/* Releases the memory. */
void wait_kinds_free(struct wait_kinds *kinds);

#endif
