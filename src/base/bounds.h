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
    LIMIT_TABLE_ENTRIES = 4 * 1000 * 1000, /* frames, nodes or profiles that a reader must hold */
    LIMIT_INPUT_LAYERS = 4,                /* compressions and encodings, one inside another */
};

/* What a file may turn into: a fixed amount, plus so much for each of its bytes. */
enum {
    LIMIT_UNPACKED_BYTES = 512 * 1024 * 1024, /* when it is decompressed */
    LIMIT_HELD_BYTES = 256 * 1024 * 1024,     /* in memory */
    LIMIT_UNPACKED_RATIO = 200,               /* for both */
    LIMIT_RECORDS = 4 * 1000 * 1000,          /* samples, stacks, labels and lines of costs */
    LIMIT_RECORDS_PER_BYTE = 8,
    LIMIT_VALUES = 32 * 1000 * 1000, /* frames in stacks, numbers and JSON values */
    LIMIT_VALUES_PER_BYTE = 64,
    LIMIT_ROWS = 600 * 1000, /* in the call trees of the events after the 16th */
    LIMIT_ROWS_PER_BYTE = 1,
};

#endif
