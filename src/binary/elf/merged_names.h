/* Compilers and linkers merge functions with equal code. Which of them was called is unknown. */
#ifndef STACKTOP_BINARY_ELF_MERGED_NAMES_H
#define STACKTOP_BINARY_ELF_MERGED_NAMES_H

#include "binary/elf/symbol_table.h"

/*
 * Given the name of the first symbol at an address, appends those of the other functions there,
 * though not mere aliases such as `__write` for `write`. False if there are none.
 */
bool merged_names_add(struct buffer *name, const struct symbol_table *table,
                      const struct symbol *first);

#endif
