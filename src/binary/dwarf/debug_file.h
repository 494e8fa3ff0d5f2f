/* Finds the files that hold what was stripped from a module. None with another build id is used. */
#ifndef STACKTOP_BINARY_DWARF_DEBUG_FILE_H
#define STACKTOP_BINARY_DWARF_DEBUG_FILE_H

#include "binary/elf/elf_file.h"

#include <stdatomic.h>

struct debug_search {
    const char *path;          /* of the module, as the target sees it */
    int root;                  /* the target's root directory, or FILE_OWN_ROOT */
    const char *symfs;         /* or NULL */
    const atomic_bool *cancel; /* or NULL */
};

/* The bytes that DWARF entries take in a file; 0 if it has none. */
uint64_t debug_file_dwarf_size(const struct elf_file *file);

/* The debug file of a build id, from /usr/lib/debug or the caches of perf and debuginfod. */
struct elf_file *debug_file_by_build_id(const struct debug_search *search,
                                        const struct build_id *id);

/* The separate debug file of `file`, by its build id or its debug link, or NULL. */
struct elf_file *debug_file_find(const struct debug_search *search, const struct elf_file *file);

/* The symbols that `file` carries in compressed form (MiniDebugInfo), or NULL. */
struct elf_file *debug_file_embedded(const struct elf_file *file);

/* The build id of the file that dwz moved shared entries to; unknown if there is none. */
struct build_id debug_file_shared_id(const struct elf_file *file);

/* That file, or NULL. */
struct elf_file *debug_file_shared(const struct debug_search *search, const struct elf_file *file);

/* The .dwo file that a unit compiled in `folder` (or NULL) names, or NULL. */
struct elf_file *debug_file_split(const struct debug_search *search, const char *folder,
                                  const char *name);

#endif
