/* The names and numbers in DWARF entries. */
#ifndef STACKTOP_BINARY_DWARF_ENTRY_H
#define STACKTOP_BINARY_DWARF_ENTRY_H

#include "base/containers/buffer.h"

#include <elfutils/libdw.h>

/* A number that the entry itself has, or `otherwise`. */
uint64_t entry_number(Dwarf_Die *entry, unsigned attribute, uint64_t otherwise);

/* A string that the entry itself has, or NULL. */
const char *entry_text(Dwarf_Die *entry, unsigned attribute);

/* The declaration that an entry is an instance or a definition of; itself if there is none. */
Dwarf_Die entry_declaration(Dwarf_Die entry);

/* The C++ or Rust symbol of a function, or NULL. */
const char *entry_mangled_name(Dwarf_Die *entry);

/* Appends the name of a function, in C++ and Rust with its scopes. Nothing if it has none. */
void entry_add_name(struct buffer *out, Dwarf_Die *entry);

#endif
