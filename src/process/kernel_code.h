/* The kernel's code: its core, modules and BPF programs. Addresses stay as they were sampled. */
#ifndef STACKTOP_PROCESS_KERNEL_CODE_H
#define STACKTOP_PROCESS_KERNEL_CODE_H

#include "process/address_space.h"

/* Starts with only `space` set. */
struct kernel_code {
    struct address_space space; /* what is not in it is the core */
    struct module *core;
    struct build_id build_id;
    uint64_t text_address;
    uint32_t module_flags;
};

/* Takes a mapping that perf made up for the kernel or one of its modules. */
void kernel_code_map(struct kernel_code *kernel, const struct memory_mapping *mapping);

/* Adds a loadable module, named by the first `length` bytes of `name`. */
void kernel_code_add_module(struct kernel_code *kernel, const struct memory_mapping *mapping,
                            const char *name, size_t length);

/* Takes a KSYMBOL record. */
void kernel_code_add_symbol(struct kernel_code *kernel, const struct memory_mapping *symbol);

/* The place of a kernel address. */
struct code_place kernel_code_place(struct kernel_code *kernel, uint64_t address);

/* Releases the modules and the memory. */
void kernel_code_free(struct kernel_code *kernel);

#endif
