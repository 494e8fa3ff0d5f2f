/* Names the stubs through which a file calls into others. */
#ifndef STACKTOP_BINARY_ELF_PLT_H
#define STACKTOP_BINARY_ELF_PLT_H

#include "binary/elf/symbol_table.h"

/* Adds "name@plt" for each stub to a sorted table of the same file. False if there is none. */
bool plt_add_symbols(struct symbol_table *table, const struct elf_file *file);

#endif
