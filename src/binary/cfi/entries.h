/* The entries of .eh_frame and .debug_frame, without running their instructions. */
#ifndef STACKTOP_BINARY_CFI_ENTRIES_H
#define STACKTOP_BINARY_CFI_ENTRIES_H

#include "base/bounds.h"
#include "base/cursor.h"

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

/* A cursor over bytes of the section's file, in its byte order. */
struct cursor frame_section_cursor(const struct frame_section *section, const void *bytes,
                                   size_t size);

/* The next value in a DW_EH_PE_ encoding, without the base that it counts from. */
uint64_t frame_section_value(const struct frame_section *section, struct cursor *cursor,
                             uint8_t encoding);

#endif
