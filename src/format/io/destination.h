/*
 * Opens the places that output goes to. A link is never written through to a regular file, since
 * whoever can write to the folder could have planted it: the link itself is replaced.
 */
#ifndef STACKTOP_FORMAT_IO_DESTINATION_H
#define STACKTOP_FORMAT_IO_DESTINATION_H

#include "base/error.h"

#include <sys/types.h>

/*
 * Whether `path` is a stream to write into rather than a file to replace: "-", a name for one of
 * our descriptors such as /dev/stdout, a FIFO or a character device.
 */
bool destination_is_stream(const char *path);

/*
 * Opens a stream for file_write_all(), or returns -1. A FIFO waits for its reader, or for SIGINT or
 * SIGTERM. Binary data refuses a terminal.
 */
int destination_open_stream(const char *path, bool binary, struct error *error);

/* Fails if `path` could not be written, so that no run is collected in vain. Opens nothing. */
bool destination_check(const char *path, bool binary, struct error *error);

/* Whether `path` itself is a file with content, which writing to it would replace. */
bool destination_holds_data(const char *path);

/* A path by which to look at what `path` leads to, even if it is "-". The caller frees it. */
char *destination_file(const char *path);

/* What a message calls `path`. */
const char *destination_name(const char *path);

/* Limits to `mode` a file of our own that a shell has just made for our output. */
void destination_restrict(int descriptor, mode_t mode);

/* Describes the errno `cause` of a failure to write `path`, with its cure. Returns false. */
bool destination_fail(const char *path, int cause, struct error *error);

/* The folder that `path` is in, ending in a slash, for the caller to free. */
char *destination_folder(const char *path);

#endif
