/* Contracts that the compiler checks, and the smallest common macros. */
#ifndef STACKTOP_BASE_ATTRIBUTES_H
#define STACKTOP_BASE_ATTRIBUTES_H

#include <stddef.h>

#define PRINTF_LIKE(format_at, arguments_at)                                                       \
    __attribute__((format(printf, format_at, arguments_at)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define NEVER_NULL __attribute__((returns_nonnull))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The struct of `type` whose `member` is at `pointer`. */
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#ifndef MIN
/* These evaluate their arguments twice, so neither may read a clock or a target. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* -1, 0 or 1, for qsort comparators. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
