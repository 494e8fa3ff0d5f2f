/*
 * pprof and callgrind list functions by name and file. Those of one name and module from different
 * files get the label that static functions have in a live run: "parse@lexer.c".
 */
#ifndef STACKTOP_FORMAT_FILE_LABELS_H
#define STACKTOP_FORMAT_FILE_LABELS_H

#include "base/containers/buffer.h"
#include "base/containers/map.h"

#include <stdbool.h>

struct listed_function {
    const char *name;
    const char *file;
    uint32_t module; /* in any numbering */
};

/* Starts zeroed. */
struct file_labels {
    bool spares_first; /* for a reader that must name a function before it has seen the rest */
    struct map facts;
    struct buffer name;
};

/* Notes that a function exists. */
void file_labels_note(struct file_labels *labels, struct listed_function function);

/* Its name, with a label if it was noted and needs one. Valid until the next call. */
const char *file_labels_name(struct file_labels *labels, struct listed_function function);

/* Releases the memory. */
void file_labels_free(struct file_labels *labels);

#endif
