/* All that is known about the code of one module: symbols, function bounds and debug info. */
#ifndef STACKTOP_BINARY_SYMBOLIZE_CODE_FILE_H
#define STACKTOP_BINARY_SYMBOLIZE_CODE_FILE_H

#include "base/containers/intern.h"
#include "binary/cfi/functions.h"
#include "binary/dwarf/debug_info.h"
#include "binary/elf/module_file.h"
#include "binary/elf/symbol_table.h"

/* As stored in the file, DWARF entries that load in a few tenths of a second. */
#define QUICK_DWARF_BYTES (8 * MIB)

/* Read-only for its users. The tables are filled when first needed. */
struct code_file {
    const struct module_record *module;
    char *path;
    const char *symfs;
    const atomic_bool *cancel;
    struct elf_file *elf;     /* NULL if only a debug file was found */
    struct debug_info *dwarf; /* or NULL */
    bool has_debug_file;
    bool has_damaged_dwarf;
    uint64_t skipped_dwarf_bytes; /* of DWARF that was too large to load, or 0 */
    bool has_read_symbols;
    bool has_read_functions;
    bool has_indexed_namesakes;
    const struct symbol_table *numbered_table; /* the one that `instances` is of, or NULL */
    struct symbol_table symbols;
    struct symbol_table debug_symbols;
    cfi_function_list functions;
    struct map namesakes; /* by the hash of a name without a compiler's suffix */
    struct map instances; /* of Rust's generic functions */
    struct intern names;
    struct buffer scratch;
    struct frame frames[LIMIT_INLINE_DEPTH];
};

/* Takes over `elf`, the file of `module` or NULL. The record must outlive the result. */
struct code_file *code_file_new(const struct module_record *module, struct elf_file *elf,
                                const char *symfs, const atomic_bool *cancel);

/* Releases the tables and closes the files. Accepts NULL. */
void code_file_free(struct code_file *file);

/* The separate debug file, or NULL. The caller closes it. */
struct elf_file *code_file_find_debug_file(const struct code_file *file);

/*
 * Loads further symbols and DWARF, from the file itself or a separate one. The latter can take
 * long, and is left out if its entries take more than `most_bytes` in that file.
 */
void code_file_load_debug_info(struct code_file *file, uint64_t most_bytes);

/* Turns an address of the module's records into an ELF address. False if that cannot be done. */
bool code_file_address(const struct code_file *file, uint64_t recorded, uint64_t *address);

/* The best names of an ELF address, at least a stand-in. They last until the next call. */
enum name_quality code_file_describe(struct code_file *file, uint64_t address,
                                     struct frame_list *frames);

/* The bounds of the function, or the piece of one, at an ELF address. False if unknown. */
bool code_file_function_at(struct code_file *file, uint64_t address, struct cfi_function *bounds);

/* Whether there are names for local functions too. */
bool code_file_has_all_symbols(const struct code_file *file);

/* Roughly the memory that it holds. */
size_t code_file_bytes(const struct code_file *file);

#endif
