/* The function table that Go's runtime needs, and that stripping therefore leaves in place. */
#ifndef STACKTOP_BINARY_GO_SYMBOLS_H
#define STACKTOP_BINARY_GO_SYMBOLS_H

#include "binary/symbol_table.h"

/* Whether Go's linker had a part in this file, or in the one that it is the debug file of. */
bool go_symbols_present(const struct elf_file *file);

/* Adds the functions of a program built by Go 1.18 or later. False if there are none. */
bool go_symbols_add(struct symbol_table *table, const struct elf_file *file);

#endif
