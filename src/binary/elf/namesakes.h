/*
 * Static functions of one name in several source files of a module. Each is shown as "name@file.c",
 * or they would share a row. The copies that units get of a header's function stay one function.
 */
#ifndef STACKTOP_BINARY_ELF_NAMESAKES_H
#define STACKTOP_BINARY_ELF_NAMESAKES_H

#include "base/containers/map.h"
#include "binary/dwarf/debug_info.h"
#include "binary/elf/symbol_table.h"

/* Starts zeroed. */
struct namesakes {
    bool is_indexed;
    struct map stems; /* by the hash of a name without a compiler's suffix */
};

/* Appends "@file.c" if a symbol of the table needs that. The table must be the same each time. */
void namesakes_add_label(struct namesakes *namesakes, const struct symbol_table *table,
                         const struct symbol *symbol, struct debug_info *dwarf, struct buffer *out);

/* The length of a function's name without such a label. */
size_t namesakes_bare_length(const char *name);

/* Releases the memory. */
void namesakes_free(struct namesakes *namesakes);

#endif
