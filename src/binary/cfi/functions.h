/* The extent of each function according to call frame information, which stripping leaves. */
#ifndef STACKTOP_BINARY_CFI_FUNCTIONS_H
#define STACKTOP_BINARY_CFI_FUNCTIONS_H

#include "binary/elf/elf_file.h"

#include <stdint.h>

/* ELF virtual addresses; `end` is the first one outside. */
struct cfi_function {
    uint64_t start;
    uint64_t end;
};

/* Sorted by start. A zeroed list is empty; VEC_FREE releases one. */
typedef VEC(struct cfi_function) cfi_function_list;

/* Lists the range of each FDE in .eh_frame and .debug_frame, up to any damage. */
void cfi_functions_read(const struct elf_file *file, cfi_function_list *functions);

/* The function that holds an address, or NULL. */
const struct cfi_function *cfi_functions_find(const cfi_function_list *functions, uint64_t address);

#endif
