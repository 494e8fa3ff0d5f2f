/* Reads a section that may be compressed: with zlib or zstd, or in the older .zdebug form. */
#ifndef STACKTOP_BINARY_ELF_PACKED_SECTION_H
#define STACKTOP_BINARY_ELF_PACKED_SECTION_H

#include "binary/elf/elf_file.h"

#include <stdatomic.h>

enum packing {
    PACKING_NONE = 0,
    PACKING_ZLIB = 1, /* the numbers of ELF's compression header */
    PACKING_ZSTD = 2,
};

struct packed_section {
    const struct elf_file *file;
    enum packing packing;
    uint64_t offset; /* of the stored bytes, after any header */
    uint64_t stored_size;
    uint64_t size; /* once unpacked */
};

/* Reads the header. False if it is damaged, of an unknown kind, or claims an absurd size. */
bool packed_section_open(struct packed_section *packed, const struct elf_file *file,
                         const struct elf_section *section);

/* Unpacks into `size` bytes at `out`. False if the data is damaged or `cancel` (or NULL) is set. */
bool packed_section_read(const struct packed_section *packed, char *out, const atomic_bool *cancel);

#endif
