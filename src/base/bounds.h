/* Limits on input, far above real use. Past one, a reader refuses and names it. */
#ifndef STACKTOP_BASE_BOUNDS_H
#define STACKTOP_BASE_BOUNDS_H

#include <stdint.h>

#define KIB ((uint64_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

enum {
    LIMIT_STACK_DEPTH = 100000,            /* frames in one stack */
    LIMIT_INLINE_DEPTH = 128,              /* frames at one address */
    LIMIT_NAME_BYTES = 64 * 1024,          /* a function, file or thread name */
    LIMIT_LINE_BYTES = 16 * 1024 * 1024,   /* a line of text input */
    LIMIT_RECORD_BYTES = 32 * 1024 * 1024, /* one encoded stream record */
    LIMIT_EVENTS = 4096,                   /* events in one profile */
    LIMIT_BUILD_ID_BYTES = 32,
};

#endif
