/* Allocation that never returns NULL. Sizes that come from input must be bounded first. */
#ifndef STACKTOP_BASE_ALLOC_H
#define STACKTOP_BASE_ALLOC_H

#include "base/attributes.h"

#include <stdbool.h>
#include <stdlib.h>

/* Called when memory runs out. The default aborts; the program replaces it at link time. */
_Noreturn void out_of_memory(void);

/* Makes large blocks go back to the system when they are freed. Call it once, at the start. */
void alloc_prepare(void);

/* Gives back to the system the pages between small blocks, after many have been freed. */
void alloc_trim(void);

/* Uninitialised memory. Release it, and all that follows, with free(). */
NEVER_NULL void *xmalloc(size_t size);

/* `count` zeroed items. */
NEVER_NULL void *xcalloc(size_t count, size_t size);

/* Resizes `items` to `count` items, checking the product for overflow. */
NEVER_NULL void *xreallocarray(void *items, size_t count, size_t size);

/* A copy of `text`. */
NEVER_NULL char *xstrdup(const char *text);

/* A terminated copy of at most `length` bytes of `text`. */
NEVER_NULL char *xstrndup(const char *text, size_t length);

/* A formatted string. */
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);

/* Keeps the allocator from setting aside address space, if that is limited. Call before threads. */
void headroom_prepare(void);

/*
 * Whether `bytes` more could be allocated under ulimit -v or -d, or strict overcommit, with a few
 * megabytes left for everything else. Whatever can grow large asks first.
 */
bool headroom_allows(size_t bytes);

#endif
