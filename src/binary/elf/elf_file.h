/*
 * An open ELF file of any class, machine and byte order. It is read with pread(), never mapped,
 * so a file that shrinks gives failed reads and no signal. It belongs to one thread.
 */
#ifndef STACKTOP_BINARY_ELF_ELF_FILE_H
#define STACKTOP_BINARY_ELF_ELF_FILE_H

#include "base/containers/vec.h"
#include "base/cursor.h"
#include "stream/record.h"

#include <elf.h>

/* A program header. */
struct elf_segment {
    uint64_t address;
    uint64_t offset;
    uint64_t file_size;
    uint64_t memory_size;
    bool executable;
    bool writable;
};

struct elf_section {
    const char *name;
    uint32_t type; /* SHT_ */
    uint32_t link;
    uint64_t flags; /* SHF_ */
    uint64_t address;
    uint64_t offset;
    uint64_t size;
};

/* Read-only for its users. */
struct elf_file {
    struct Elf *elf; /* libelf's handle, for other files of binary/ */
    int descriptor;  /* -1 for an image in memory */
    char *image;
    uint64_t size;
    uint64_t stamp; /* of its inode, size and time when it was opened; 0 for an image */
    bool is_64_bit;
    bool big_endian;
    bool has_interpreter;       /* a dynamically linked program */
    bool lacks_section_headers; /* so `sections` are made up, and symbols do not index them */
    uint16_t machine;           /* EM_ */
    uint16_t type;              /* ET_ */
    uint64_t entry;
    struct build_id build_id;
    VEC(struct elf_segment) segments;
    struct elf_segment dynamic;       /* PT_DYNAMIC, or zeroes */
    VEC(struct elf_section) sections; /* by section index */
};

/* Takes over `descriptor`, also on failure. NULL if it is negative or not an ELF file. */
struct elf_file *elf_file_from_descriptor(int descriptor);

/* Opens a path as file_open_regular() does. NULL if that fails or it is not an ELF file. */
struct elf_file *elf_file_open(int root, const char *path);

/* Works on a copy of an image. NULL if it is not ELF. */
struct elf_file *elf_file_from_memory(const void *bytes, size_t size);

/* The whole file again, as an image in memory. NULL if it has changed or does not fit. */
struct elf_file *elf_file_copy(const struct elf_file *file);

/* The vdso of our own process, or NULL. */
struct elf_file *elf_file_own_vdso(void);

/* Releases a file and closes its descriptor. Accepts NULL. */
void elf_file_close(struct elf_file *file);

/* Whether the file has been written to since it was opened. */
bool elf_file_has_changed(const struct elf_file *file);

/* Copies `size` bytes from a file offset. False unless all are there. */
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size);

/* Copies at most `size` bytes from an ELF address, within one segment. Returns how many. */
size_t elf_file_read_address(const struct elf_file *file, uint64_t address, void *out, size_t size);

/* The ELF address of a file offset. False if no segment loads that byte. */
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);

/* The file offset of an ELF address. False if the byte does not come from the file. */
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);

/*
 * The ELF address of the first byte of an executable mapping of `length` bytes from `offset`.
 * With lld and mold that byte may belong to the segment before, which has another displacement,
 * so elf_file_address_of() would be wrong for the mapping as a whole.
 */
bool elf_file_mapping_address(const struct elf_file *file, uint64_t offset, uint64_t length,
                              uint64_t *address);

/* The first section of that name which has contents in the file, or NULL. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);

/* The first section of an SHT_ type, or NULL. */
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);

/* The loaded section that holds an address, or NULL. */
const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address);

/*
 * A section's bytes as they are in the file, and a zero byte; free() them. NULL if `section` is
 * NULL, has no contents or lies outside the file, or if the file has changed.
 */
char *elf_file_load_section(const struct elf_file *file, const struct elf_section *section);

/* A cursor over bytes of this file, in its byte order. */
struct cursor elf_file_cursor(const struct elf_file *file, const void *bytes, size_t size);

/* The size of an address in the file: 4 or 8. */
static inline size_t elf_file_word_size(const struct elf_file *file)
{
    return file->is_64_bit ? sizeof(uint64_t) : sizeof(uint32_t);
}

/* Whether a DT_ tag gives the address of a table that is read when there are no section headers. */
bool elf_file_uses_dynamic_tag(uint64_t tag);

#endif
