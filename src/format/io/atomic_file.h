/* A file that gets its name only when it is complete. */
#ifndef STACKTOP_FORMAT_IO_ATOMIC_FILE_H
#define STACKTOP_FORMAT_IO_ATOMIC_FILE_H

#include <stdbool.h>
#include <sys/types.h>

struct draft {
    int descriptor;
    char *temporary_path; /* NULL while the file has no name at all */
};

/* The mode for a file at `path`: one that its owner made private stays so. */
mode_t draft_mode_for(const char *path);

/* Starts a draft in the folder of `path`. On failure, errno says why. */
bool draft_open(struct draft *draft, const char *path, mode_t mode);

/* Names the draft `path`. Unless `replace`, a name in use fails with EEXIST in errno. */
bool draft_publish(struct draft *draft, const char *path, bool replace);

/* Releases a draft. One that was not published leaves nothing behind. */
void draft_close(struct draft *draft);

#endif
