/* The kernel's own list of its functions, with those of its modules and BPF programs. */
#ifndef STACKTOP_BINARY_SYMBOLIZE_KALLSYMS_H
#define STACKTOP_BINARY_SYMBOLIZE_KALLSYMS_H

#include "binary/elf/symbol_table.h"

/* Starts zeroed. */
struct kallsyms {
    struct symbol_table table;
    uint64_t text_start; /* of the kernel proper */
    uint64_t text_end;
};

enum kallsyms_result {
    KALLSYMS_READ,
    KALLSYMS_MISSING,
    KALLSYMS_HIDDEN, /* every address is zero */
};

/* Reads a file in the format of /proc/kallsyms, and closes its descriptor, which may be -1. */
enum kallsyms_result kallsyms_read(struct kallsyms *kernel, int descriptor);

/* Reads the list of the running kernel. */
enum kallsyms_result kallsyms_read_running(struct kallsyms *kernel);

/* Why that failed, as "cause; cure". */
const char *kallsyms_explain(enum kallsyms_result result);

/* Takes the same from a vmlinux file instead. False if it has no symbols. */
bool kallsyms_from_image(struct kallsyms *kernel, const struct elf_file *image);

/* Releases the memory and leaves the list empty. */
void kallsyms_free(struct kallsyms *kernel);

#endif
