/* The symbols of one file, sorted by address. */
#ifndef STACKTOP_BINARY_ELF_SYMBOL_TABLE_H
#define STACKTOP_BINARY_ELF_SYMBOL_TABLE_H

#include "base/containers/arena.h"
#include "base/containers/buffer.h"
#include "binary/elf/elf_file.h"

enum symbol_kind {
    SYMBOL_FUNCTION = 1 << 0,
    SYMBOL_INDIRECT = 1 << 1, /* an ifunc: the address is that of its resolver */
    SYMBOL_PLT = 1 << 2,      /* a stub, named "name@plt" */
    SYMBOL_DATA = 1 << 3,     /* a variable, but not a thread-local one */
    SYMBOL_CODE = SYMBOL_FUNCTION | SYMBOL_INDIRECT | SYMBOL_PLT,
};

enum symbol_flag {
    SYMBOL_IS_LOCAL = 1 << 0,
    SYMBOL_IS_WEAK = 1 << 1,
    SYMBOL_IS_OLD_VERSION = 1 << 2,  /* kept for programs linked against an earlier release */
    SYMBOL_SIZE_IS_GUESSED = 1 << 3, /* the file gives none, so it runs to the next symbol */
};

struct symbol {
    uint64_t address;
    const char *name; /* mangled, without a version */
    uint32_t size;
    uint16_t kind;  /* one enum symbol_kind */
    uint16_t flags; /* enum symbol_flag */
};

/* Whether a symbol is wanted. */
typedef bool symbol_filter(const struct symbol *symbol);

/* A zeroed table is empty. */
struct symbol_table {
    symbol_filter *filter;      /* if it is set, only such entries of a file are loaded */
    VEC(struct symbol) symbols; /* by address; of aliases, the public name first */
    bool is_complete;           /* it has local functions too: the file is not stripped */
    bool is_go;                 /* a dot in a name is no mark of a compiler's copy */
    struct arena names;
};

typedef VEC(const struct symbol *) symbol_matches;

/* Adds the symbols of a file that are of `kinds` (enum symbol_kind), and sorts the table. */
void symbol_table_load(struct symbol_table *table, const struct elf_file *file, unsigned kinds);

/* Adds one symbol, copying its name. Sort the table before looking anything up. */
void symbol_table_add(struct symbol_table *table, struct symbol symbol);

/* Orders the symbols, drops repeated ones and ends each guessed size at the next symbol. */
void symbol_table_sort(struct symbol_table *table);

/* The symbol that covers an address, under its public name, or NULL. */
const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address);

/* Appends the name to show for a symbol of the table: whole and demangled. */
void symbol_table_add_name(const struct symbol_table *table, const struct symbol *symbol,
                           struct buffer *out);

/*
 * Appends the symbols of `kinds` that match `pattern`, one for each address. The pattern is a name
 * or a shell wildcard, and is tried on the mangled name, the shown name, and that without
 * parameters and template arguments. Pieces such as "parse.cold" match only if the pattern has
 * their suffix, so every function found is entered by a call.
 */
void symbol_table_find(const struct symbol_table *table, const char *pattern, unsigned kinds,
                       symbol_matches *matches);

/* The memory that the table holds. */
size_t symbol_table_bytes(const struct symbol_table *table);

/* Releases the memory and leaves the table empty. */
void symbol_table_free(struct symbol_table *table);

#endif
