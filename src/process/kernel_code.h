/* The kernel's code: its core, modules and BPF programs. Addresses stay as they were sampled. */
#ifndef STACKTOP_PROCESS_KERNEL_CODE_H
#define STACKTOP_PROCESS_KERNEL_CODE_H

#include "ingest/ingest.h"
#include "process/address_space.h"

/* Starts with only `space` set. */
struct kernel_code {
    struct address_space space; /* what is not in it is the core */
    struct module *core;
    struct build_id build_id;
    uint64_t text_address;
};

/* Takes a mapping that perf made up for the kernel or one of its modules. */
void kernel_code_map(struct kernel_code *kernel, const struct perf_mapping *mapping);

/* Takes a KSYMBOL record. */
void kernel_code_add_symbol(struct kernel_code *kernel, const struct perf_mapping *symbol);

/* The place of a kernel address. */
struct code_place kernel_code_place(struct kernel_code *kernel, uint64_t address);

/* Releases the modules and the memory. */
void kernel_code_free(struct kernel_code *kernel);

#endif
