/* The entries of .eh_frame and .debug_frame, without running their instructions. */
#ifndef STACKTOP_BINARY_CFI_ENTRIES_H
#define STACKTOP_BINARY_CFI_ENTRIES_H

#include "binary/elf/elf_file.h"

#include <libelf.h>

struct frame_section {
    const unsigned char *ident; /* of the file */
    Elf_Data *data;             /* NULL if there is no such section */
    uint64_t address;
    bool is_eh_frame;
};

/* An FDE, with what its CIE adds. */
struct frame_entry {
    uint64_t start;
    uint64_t size;
    uint64_t exception_table; /* the address of its LSDA, or 0 */
    uint8_t encoding;         /* of addresses: DW_EH_PE_ */
    bool has_known_letters; /* in its augmentation, so the instructions surely begin where we think
                             */
    struct cursor common_instructions;
    struct cursor instructions;
};

/* Of a section of entries, which is read whole. The largest programs have a tenth of this. */
#define MOST_FRAME_BYTES (256 * MIB)

enum entry_kind {
    ENTRY_NONE, /* the end of the section, or damage that hides the next entry */
    ENTRY_OTHER,
    ENTRY_OF_FUNCTION,
    ENTRY_OVERSIZED, /* of a function, but the part that it shares is too long to read */
};

/* A section by its index, unpacked if need be. */
struct frame_section frame_section_at(Elf *elf, size_t index, bool is_eh_frame);

/* Reads the entry at `*offset` and moves on to the next. Only a function's fills `entry`. */
enum entry_kind frame_section_next(const struct frame_section *section, uint64_t *offset,
                                   struct frame_entry *entry);

/*
 * Keeps hostile call frame information from libdw, which allocates room for whatever register
 * number an instruction names, and a copy of that for each state that it is told to remember.
 */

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
