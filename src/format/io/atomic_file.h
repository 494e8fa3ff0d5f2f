/* A file that gets its name only when it is complete. */
#ifndef STACKTOP_FORMAT_IO_ATOMIC_FILE_H
#define STACKTOP_FORMAT_IO_ATOMIC_FILE_H

#include <stdbool.h>
#include <sys/types.h>

struct atomic_file {
    int descriptor;
    char *temporary_path; /* NULL while the file has no name at all */
};

/* The mode for a file at `path`: one that its owner made private stays so. */
mode_t atomic_file_mode_for(const char *path);

/* Starts a file in the folder of `path`. On failure, errno says why. */
bool atomic_file_open(struct atomic_file *file, const char *path, mode_t mode);

/* Names the file `path`. Unless `replace`, a name in use fails with EEXIST in errno. */
bool atomic_file_publish(struct atomic_file *file, const char *path, bool replace);

/* Releases a file. One that was not published leaves nothing behind. */
void atomic_file_close(struct atomic_file *file);

#endif
