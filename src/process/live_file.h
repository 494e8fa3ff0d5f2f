/* Opens the very file that a live process has mapped, wherever it is and even if it is deleted. */
#ifndef STACKTOP_PROCESS_LIVE_FILE_H
#define STACKTOP_PROCESS_LIVE_FILE_H

#include "binary/elf/elf_file.h"
#include "os/proc.h"

/*
 * Tries the path under `root` (a descriptor or FILE_OWN_ROOT), then the thread's entries in /proc.
 * A candidate must have the mapping's build id or inode. NULL if none does.
 */
struct elf_file *live_file_open(const struct memory_mapping *mapping, uint32_t tid, int root);

/*
 * A copy of the read-only segments of the file that a thread has at `mapping`: its code, unwind
 * tables, build id and exported names. It has no section headers and none of the process's data.
 * NULL if the memory may not be read, holds something else by now, or the file is very large.
 */
struct elf_file *live_file_from_memory(const struct memory_mapping *mapping, uint32_t tid);

/* Whether a thread's memory at a mapping holds the code that a file has at `address`. */
bool live_file_is_copied_to(const struct elf_file *file, uint64_t address,
                            const struct memory_mapping *mapping, uint32_t tid);

/* The vdso of a process: our own if it is of the same width, else a copy of the process's. */
struct elf_file *live_file_open_vdso(const struct memory_mapping *mapping, uint32_t tid);

/* Whether a vdso is mapped where only that of a 32-bit process would be. */
static inline bool vdso_is_32_bit(const struct memory_mapping *mapping)
{
    return mapping->start <= UINT32_MAX;
}

/* A device number of stat() in the form that a mapping has. */
uint64_t mapping_device(dev_t device);

enum file_likeness {
    FILE_IS_OTHER,
    FILE_MAY_BE_SAME, /* overlays and subvolumes show other numbers than the mapping has */
    FILE_IS_SAME,
};

/* Compares an open file with what a mapping says of its own. */
enum file_likeness file_likeness_to(const struct elf_file *file,
                                    const struct memory_mapping *mapping);

#endif
