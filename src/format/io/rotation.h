/* Keeps an earlier recording as NAME.old, and can take that back if its successor is no good. */
#ifndef STACKTOP_FORMAT_IO_ROTATION_H
#define STACKTOP_FORMAT_IO_ROTATION_H

#include "base/error.h"

#include <sys/stat.h>

#define ROTATION_OLD ".old"

/* Renames a file that has any content to PATH.old. Afterwards nothing is called `path`. */
bool rotation_keep_old(const char *path, struct error *error);

/* What it takes to undo rotation_keep_old(). */
struct rotation {
    const char *path; /* borrowed */
    struct stat earlier;
    char *old;
    char *spare; /* a hidden name for what PATH.old was, or NULL */
};

/* Call before rotation_keep_old(). False, with nothing to end, if there is no file to keep. */
bool rotation_begin(struct rotation *rotation, const char *path);

/*
 * Gives PATH and PATH.old back to the files that had those names. The new file is renamed to
 * `aside`, or removed if that is NULL. False if the earlier file is not at PATH afterwards.
 */
bool rotation_undo(struct rotation *rotation, const char *aside);

/* Lets the oldest file go, if it has been pushed out, and releases the rotation. */
void rotation_end(struct rotation *rotation);

#endif
