/* The instruction at which to count the calls of a function. */
#ifndef STACKTOP_BINARY_CODE_FUNCTION_ENTRY_H
#define STACKTOP_BINARY_CODE_FUNCTION_ENTRY_H

#include "binary/elf/symbol_table.h"

struct function_entry {
    uint64_t address;       /* ELF; the stack pointer there is the one at the start */
    bool skips_stack_check; /* Go's, which runs again after the stack has grown */
    bool can_be_probed;
};

/* The first instruction that every call reaches and that the kernel can probe, else the start. */
struct function_entry function_entry_find(const struct elf_file *file,
                                          const struct symbol *function);

#endif
