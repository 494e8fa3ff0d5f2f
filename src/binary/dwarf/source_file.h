/* A source file that debug info names, found on this machine and split into lines. */
#ifndef STACKTOP_BINARY_DWARF_SOURCE_FILE_H
#define STACKTOP_BINARY_DWARF_SOURCE_FILE_H

#include "base/containers/buffer.h"

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

struct source_search {
    const char *const *remaps; /* each FROM=TO */
    size_t remap_count;
    const char *symfs;  /* or NULL */
    const char *binary; /* a relative path is also tried beside this file; or NULL */
};

/* The same under any name of the file. */
struct source_identity {
    dev_t device;
    ino_t inode;
};

/* Starts zeroed. */
struct source_file {
    char *path; /* where it was found, or else where it was expected */
    struct source_identity identity;
    struct timespec modified;
    struct buffer contents;
    VEC(size_t) line_starts;
};

/* Reads a file. False, with only `path` set, if it is not to be had. */
bool source_file_read(struct source_file *file, const char *path,
                      const struct source_search *search);

/* Appends a line, counted from 1, with spaces for its tabs. Nothing if there is no such line. */
void source_file_add_line(const struct source_file *file, uint32_t line, struct buffer *out);

/* Releases the memory. */
void source_file_free(struct source_file *file);

#endif
