/*
 * Opens the places that output goes to. A link is never written through to a regular file, since
 * whoever can write to the folder could have planted it: the link itself is replaced.
 */
#ifndef STACKTOP_FORMAT_DESTINATION_H
#define STACKTOP_FORMAT_DESTINATION_H

#include "base/error.h"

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

/* Renames a file that has any content to PATH.old. Afterwards nothing is called `path`. */
bool destination_keep_old(const char *path, struct error *error);

/* Describes the errno `cause` of a failure to write `path`, with its cure. Returns false. */
bool destination_fail(const char *path, int cause, struct error *error);

/* The folder that `path` is in, ending in a slash, for the caller to free. */
char *destination_folder(const char *path);

#endif
