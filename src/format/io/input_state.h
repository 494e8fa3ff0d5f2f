/* What the two files of an input share. */
#ifndef STACKTOP_FORMAT_IO_INPUT_STATE_H
#define STACKTOP_FORMAT_IO_INPUT_STATE_H

#include "format/io/input.h"
#include "format/io/input_filter.h"

#include <stdatomic.h>

/* The bytes of one layer. The first stage holds the file's own, and each other filters the last. */
struct stage {
    const struct input_filter *filter;
    void *member; /* the filter's state, or NULL between members */
    struct buffer bytes;
    size_t start; /* of the bytes not yet consumed */
    uint64_t produced;
    bool ended;
};

struct input {
    struct input *whole; /* itself, unless it is a part */
    char *path;
    int descriptor;
    int wake; /* an eventfd that ends a wait on a pipe; -1 for a regular file */
    _Atomic uint64_t file_size;
    bool seekable;
    bool sniffed;
    struct stage stages[1 + LIMIT_INPUT_LAYERS];
    size_t top; /* the stage that holds the content */
    uint64_t consumed;
    uint64_t steps;
    _Atomic uint64_t bytes_read;
    atomic_bool cancelled;
    bool failed;
    bool cut;
    struct error error;
};

/* Releases a filter's state, if it has any. */
static inline void close_member(struct stage *stage)
{
    if (stage->member)
        stage->filter->close(stage->member);
    stage->member = NULL;
}

#endif
