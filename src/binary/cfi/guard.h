/*
 * Keeps hostile call frame information from libdw, which allocates room for whatever register
 * number an instruction names, and a copy of that for each state that it is told to remember.
 */
#ifndef STACKTOP_BINARY_CFI_GUARD_H
#define STACKTOP_BINARY_CFI_GUARD_H

#include "binary/cfi/entries.h"
#include "binary/elf/elf_file.h"

/* It points into data that the libelf handle of the file, or of its copy, holds. */
struct cfi_guard {
    struct frame_section frames;
    struct cursor table; /* the sorted pairs of .eh_frame_hdr; empty if it has none */
    uint64_t table_base;
    struct elf_file *copy; /* only of a file that goes by its segment */
};

/* Whether PT_GNU_EH_FRAME stands in for a missing .eh_frame, in a file small enough to load. */
bool cfi_guard_goes_by_segment(const struct elf_file *file);

/*
 * Finds .eh_frame as libdw will, and returns the handle to give it, which lasts as long as both
 * the guard and the file. NULL if there are no entries, or libdw must not see them.
 */
Elf *cfi_guard_eh_frame(struct cfi_guard *guard, const struct elf_file *file);

/* Releases a guard, which may be zeroed. */
void cfi_guard_free(struct cfi_guard *guard);

/* Whether the entry that the search table gives for an address is harmless. */
bool cfi_guard_allows(const struct cfi_guard *guard, uint64_t address);

/* Whether every entry is harmless, for a section that libdw searches from its start. */
bool cfi_guard_allows_all(struct frame_section section);

#endif
