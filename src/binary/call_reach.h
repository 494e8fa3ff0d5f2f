/* Shows, from the machine code, that no exception can be thrown while a function runs. */
#ifndef STACKTOP_BINARY_CALL_REACH_H
#define STACKTOP_BINARY_CALL_REACH_H

#include "binary/symbol_table.h"

/* Whether `name` is a function of the C library that neither throws nor calls back. */
bool call_reach_is_plain(const char *name);

/*
 * Follows every call and jump from `function`. True if they all stay inside the file or, with
 * `trusts_library`, end in plain library functions. False for anything that cannot be followed,
 * such as a call through a pointer, and always without capstone.
 */
bool call_reach_is_closed(const struct elf_file *file, const struct symbol_table *table,
                          const struct symbol *function, bool trusts_library);

#endif
