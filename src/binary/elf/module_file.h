/* Finds the file that a module was mapped from. */
#ifndef STACKTOP_BINARY_ELF_MODULE_FILE_H
#define STACKTOP_BINARY_ELF_MODULE_FILE_H

#include "binary/elf/elf_file.h"

struct module_search {
    const char *symfs;    /* in: where the profiled system's files are, or NULL */
    bool needs_build_id;  /* in: refuse a file unless its build id is known to match */
    bool saw_other_build; /* out: a file was passed over because its build id differs */
};

/*
 * Opens a MODULE_FILE or MODULE_VDSO. It tries the record's descriptor, then the path under the
 * record's root, under symfs and under our own root, then perf's build-id cache. A file whose
 * build id differs is never used, and without a build id our own root stands in only if there is
 * no other. Our own vdso serves if the build ids match, or the module is live and has none.
 * The record's descriptors stay the caller's. NULL if nothing fits.
 */
struct elf_file *module_file_open(const struct module_record *module, struct module_search *search);

/* Opens `path` inside the folder `symfs`, as file_open_regular() does. */
int module_file_open_in_symfs(const char *symfs, const char *path);

/* Opens the file `leaf` ("elf", "debug", "kallsyms") of an entry of perf's cache, or gives -1. */
int module_file_open_cached(const char *symfs, const struct build_id *id, const char *leaf);

/* Whether the user has named any debuginfod server. */
bool debuginfod_is_enabled(void);

/* Opens the cached "debuginfo" or "executable" of a build id. -1 if none, or not enabled. */
int debuginfod_open_cached(const struct build_id *id, const char *kind);

/* A mapped path, which may be NULL, without the kernel's " (deleted)" mark; free() it. */
char *module_file_path(const char *mapped);

/* Whether a path, or a base name, is that of the C library or of its part for threads. */
bool path_is_libc(const char *path);

#endif
