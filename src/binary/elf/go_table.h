/* The table of functions that Go's runtime needs, and that stripping therefore leaves in place. */
#ifndef STACKTOP_BINARY_ELF_GO_TABLE_H
#define STACKTOP_BINARY_ELF_GO_TABLE_H

#include "binary/elf/elf_file.h"

/* Read-only for its users. */
struct go_table {
    char *bytes;
    uint64_t text_start; /* the ELF address that the functions count from */
    size_t function_count;
    uint8_t instruction_bytes;
    bool has_start_lines; /* in each description, since Go 1.20 */
    struct cursor whole;
    struct cursor names;
    struct cursor pc_tables;
    struct cursor functions; /* an index, and then the descriptions */
};

struct go_function {
    uint64_t start; /* ELF addresses; `end` is the first one outside */
    uint64_t end;
    const char *name;  /* "" if it is damaged */
    uint32_t sp_table; /* for go_table_frame_size() */
    bool is_top_frame; /* a stack begins here */
    bool writes_sp;
};

/* Whether Go's linker had a part in this file, or in the one that it is the debug file of. */
bool go_built(const struct elf_file *file);

/* The table of a program built by Go 1.18 or later, or NULL. */
struct go_table *go_table_load(const struct elf_file *file);

/* Releases the table. Accepts NULL. */
void go_table_free(struct go_table *table);

/* The function at an index below `function_count`. False if its description is damaged. */
bool go_table_function(const struct go_table *table, size_t index, struct go_function *function);

/* The function that holds an ELF address. False if the address is not in Go code. */
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* How far a function has moved the stack pointer at an address in it; negative if unknown. */
int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address);

#endif
