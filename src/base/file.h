/* Careful file access. On failure these functions leave the cause in errno. */
#ifndef STACKTOP_BASE_FILE_H
#define STACKTOP_BASE_FILE_H

#include "base/containers/buffer.h"

#include <stdbool.h>

/* Stands for our own root directory where a root descriptor is expected. */
enum {
    FILE_OWN_ROOT = -1
};

/*
 * Opens for reading a path that a target or a profile names. Unless `root` is FILE_OWN_ROOT, the
 * path and its symbolic links stay inside that directory. Anything but a regular file is refused
 * (EINVAL) without being opened, so a FIFO cannot block and a device is not touched. The files of
 * /proc, /sys and their like do not count as regular. Returns a descriptor or -1.
 */
int file_open_regular(int root, const char *path);

/* Appends the rest of an open file to `out`. Fails with EFBIG past `limit` bytes. */
bool file_read_rest(int descriptor, struct buffer *out, size_t limit);

/* Replaces the contents of `out` with a trusted file, typically of /proc or /sys. */
PRINTF_LIKE(2, 3) bool file_read(struct buffer *out, const char *path_format, ...);

/* Opens a trusted path, typically in /proc, with these O_ flags and O_CLOEXEC. -1 on failure. */
PRINTF_LIKE(2, 3) int file_open(int flags, const char *path_format, ...);

/* Reads where a symbolic link leads, cut to a C string of `size` bytes. On failure that is "". */
PRINTF_LIKE(3, 4) bool file_read_link(char *out, size_t size, const char *path_format, ...);

/* Reads a trusted file that starts with one decimal integer, such as a sysctl. */
bool file_read_number(const char *path, int64_t *value);

/* Writes all the bytes, carrying on after signals and short writes. */
bool file_write_all(int descriptor, const void *bytes, size_t size);

/* A copy of a descriptor that is never 0, which stands for none in records. -1 on failure. */
int file_duplicate(int descriptor);

/* Closes `*descriptor` unless it is negative, and sets it to -1. Keeps errno. */
void file_close(int *descriptor);

#endif
