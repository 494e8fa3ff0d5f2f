/* The entries of an ELF symbol section, one by one. */
#ifndef STACKTOP_BINARY_ELF_ELF_SYMBOLS_H
#define STACKTOP_BINARY_ELF_ELF_SYMBOLS_H

#include "binary/elf/elf_file.h"

struct elf_symbols {
    const struct elf_file *file;
    char *entries;
    size_t count;
    char *strings;
    size_t strings_size;
};

struct elf_symbol {
    const char *name; /* never NULL; it lasts until elf_symbols_free() */
    uint64_t value;
    uint64_t size;
    uint16_t section;
    uint8_t type;    /* STT_ */
    uint8_t binding; /* STB_ */
};

/* Reads the section of type SHT_SYMTAB or SHT_DYNSYM. A missing or damaged one has no entries. */
struct elf_symbols elf_symbols_read(const struct elf_file *file, uint32_t type);

/* An entry; past the last, one without a name. */
struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index);

/* Releases the entries. */
void elf_symbols_free(struct elf_symbols *symbols);

#endif
