/*
 * Downloads from the servers in DEBUGINFOD_URLS. A download runs on a thread of its own and only
 * fills debuginfod's cache, where the usual search for files then finds what came.
 */
#ifndef STACKTOP_BINARY_DWARF_DEBUGINFOD_H
#define STACKTOP_BINARY_DWARF_DEBUGINFOD_H

#include "binary/elf/module_file.h"

struct download;

enum download_state {
    DOWNLOAD_RUNNING,
    DOWNLOAD_DONE,
    DOWNLOAD_NOT_FOUND,
    DOWNLOAD_FAILED,
    DOWNLOAD_NO_LIBRARY,
};

struct download_progress {
    enum download_state state;
    uint64_t received;
    uint64_t size; /* 0 if unknown */
    int error;     /* DOWNLOAD_FAILED: an errno */
};

/* Starts fetching the debug file of a build id, its dwz file and, if asked, the module itself. */
struct download *download_start(const struct build_id *id, bool with_executable);

/* Where a download stands. */
struct download_progress download_progress(const struct download *download);

/* Releases a download, without waiting: one that still runs is told to give up. Accepts NULL. */
void download_free(struct download *download);

#endif
