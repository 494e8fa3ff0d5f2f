/*
 * Whether a limit on memory is near: ulimit -v or -d, or strict overcommit. An allocation that
 * fails ends the program, so whatever can grow large asks here first.
 */
#ifndef STACKTOP_BASE_HEADROOM_H
#define STACKTOP_BASE_HEADROOM_H

#include <stdbool.h>
#include <stddef.h>

/* Keeps the allocator from setting aside address space, if that is limited. Call before threads. */
void headroom_prepare(void);

/* Whether `bytes` more could be allocated, with a few megabytes left for everything else. */
bool headroom_allows(size_t bytes);

#endif
