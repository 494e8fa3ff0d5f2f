/* Careful file access. On failure these functions leave the cause in errno. */
#ifndef STACKTOP_BASE_FILE_H
#define STACKTOP_BASE_FILE_H

#include "base/buffer.h"

#include <stdbool.h>

/* Stands for our own root directory where a root descriptor is expected. */
enum {
    FILE_OWN_ROOT = -1
};

/*
 * Opens for reading a path that a target or a profile names. Unless `root` is FILE_OWN_ROOT, the
 * path and its symbolic links stay inside that directory. Anything but a regular file is refused
 * (EINVAL) without being opened, so a FIFO cannot block and a device is not touched.
 * Returns a descriptor or -1.
 */
int file_open_regular(int root, const char *path);

/* Appends the rest of an open file to `out`. Fails with EFBIG past `limit` bytes. */
bool file_read_rest(int descriptor, struct buffer *out, size_t limit);

/* Replaces the contents of `out` with a trusted file, typically of /proc or /sys. */
PRINTF_LIKE(2, 3) bool file_read(struct buffer *out, const char *path_format, ...);

/* Reads a trusted file that starts with one decimal integer, such as a sysctl. */
bool file_read_number(const char *path, int64_t *value);

/* Writes all the bytes, carrying on after signals and short writes. */
bool file_write_all(int descriptor, const void *bytes, size_t size);

/* Closes `*descriptor` unless it is negative, and sets it to -1. Keeps errno. */
void file_close(int *descriptor);

#endif
