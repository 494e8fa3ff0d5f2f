/* Many small allocations that never move and are released together. A zeroed arena is empty. */
#ifndef STACKTOP_BASE_CONTAINERS_ARENA_H
#define STACKTOP_BASE_CONTAINERS_ARENA_H

#include "base/attributes.h"

struct arena {
    struct arena_block *newest;
    size_t bytes; /* taken from the system so far */
};

/* Uninitialised memory, aligned for 64-bit values. */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t size);

/* A copy of `size` bytes, with a zero byte after them so that copied text is a C string. */
NEVER_NULL void *arena_copy(struct arena *arena, const void *bytes, size_t size);

/* A copy of a C string. */
NEVER_NULL char *arena_strdup(struct arena *arena, const char *text);

/* Releases everything and leaves the arena empty. */
void arena_free(struct arena *arena);

#endif
