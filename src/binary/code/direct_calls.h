/* A quick search of a file's code for what looks like direct calls of some functions. */
#ifndef STACKTOP_BINARY_CODE_DIRECT_CALLS_H
#define STACKTOP_BINARY_CODE_DIRECT_CALLS_H

#include "binary/code/code_pieces.h"

/*
 * Appends the return addresses of calls of `targets`, until `out` has `most`. Nothing is decoded,
 * so they are only candidates for function_call_find().
 */
void direct_calls_find(const struct elf_file *file, const address_list *targets, size_t most,
                       address_list *out);

#endif
