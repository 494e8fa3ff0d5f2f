/* The code that a walk passes through: files, and where a process has mapped them. */
#ifndef STACKTOP_PROCESS_LOADED_FILE_H
#define STACKTOP_PROCESS_LOADED_FILE_H

#include "arch/arch.h"
#include "base/containers/map.h"
#include "binary/code/derived_rules.h"

/* One ELF file with its caches, shared by every process that maps it. Addresses are the file's. */
struct loaded_file {
    struct elf_file *elf;
    const struct arch *arch; /* NULL if we cannot unwind it; then so is `cfi` */
    struct cfi *cfi;
    struct derived_rules *derived; /* see loaded_file_derived_rules() */
    struct map block_at;           /* block number to index + 1 */
    VEC(uint8_t) blocks;
    struct cfi_function init_code[2]; /* .init and .fini */
    bool has_entries;
    cfi_function_list entries;
};

/* Takes over an open file. */
struct loaded_file *loaded_file_new(struct elf_file *elf);

/* Releases the caches and closes the file. Accepts NULL. */
void loaded_file_free(struct loaded_file *file);

/* Copies at most `size` bytes of the file's image, through a cache. Returns how many. */
size_t loaded_file_read(struct loaded_file *file, uint64_t address, void *out, size_t size);

/* The instruction that ends at a return address. */
struct call_instruction loaded_file_call_before(struct loaded_file *file, uint64_t address);

/* The target of the direct call that ends at a return address, or 0. */
uint64_t loaded_file_callee_before(struct loaded_file *file, uint64_t address);

/* The rules for code that `cfi` does not describe, made on first use. NULL if there can be none. */
struct derived_rules *loaded_file_derived_rules(struct loaded_file *file);

/* Whether an address is in .init or .fini, which are pieced together and have no rules. */
bool loaded_file_is_init_code(const struct loaded_file *file, uint64_t address);

/* Whether an address is in the first instructions of a program that describes none of them. */
bool loaded_file_is_bare_start(struct loaded_file *file, uint64_t address);

/*
 * Whether an address is in the C library's caller of main() or of a thread's function. A chain of
 * frame pointers ends there, since the library keeps none.
 */
bool loaded_file_is_thread_entry(struct loaded_file *file, uint64_t address);

/* An executable mapping. */
struct code_region {
    uint64_t start;
    uint64_t end;
    uint64_t bias;            /* a run-time address less this is the file's address */
    struct loaded_file *file; /* NULL for generated code, and where the file is not at hand */
    bool is_probe_page;       /* the kernel's, through which probed calls begin and end */
};

/* The mappings of one process. Embed it in a larger struct and get that back with CONTAINER_OF. */
struct code_map {
    /* The region that holds an address, valid until the mappings change, or NULL. */
    const struct code_region *(*find)(struct code_map *map, uint64_t address);
    uint64_t version; /* differs between processes, and whenever the mappings change */
};

/* The rule at a run-time address in a region. */
static inline struct cfi_rule code_rule_at(const struct code_region *region, uint64_t address)
{
    return region->file && region->file->cfi
               ? cfi_rule_at(region->file->cfi, address - region->bias)
               : (struct cfi_rule){.kind = CFI_NONE};
}

#endif
