/* The code that one process generates: which of an address's tenants ran at a time, and whose. */
#ifndef STACKTOP_PROCESS_JIT_CODE_H
#define STACKTOP_PROCESS_JIT_CODE_H

#include "binary/jit/jitdump.h"
#include "binary/jit/perf_map.h"
#include "process/modules.h"

/* The code that a process got through fork(). Zeroed if there is none. */
struct jit_heritage {
    struct jit_code *code;
    uint64_t forked_at;
};

struct jit_code {
    struct module *module;
    struct jitdump *dump; /* or NULL */
    struct perf_map map;
    uint64_t map_read_at;
    struct jit_heritage heritage;
    size_t users;
};

/* Takes over the module and the dump, which may be NULL, and shares the heritage. */
struct jit_code *jit_code_new(struct module *module, struct jitdump *dump,
                              struct jit_heritage heritage);

/* Drops a reference. Accepts NULL. */
void jit_code_release(struct modules *modules, struct jit_code *code);

/* Another reference to a heritage. */
struct jit_heritage jit_heritage_hold(struct jit_heritage heritage);

/* Whether the process or an ancestor has named the code at an address. */
bool jit_code_is_named(struct modules *modules, struct jit_code *code, uint64_t address,
                       uint64_t time);

/* The place of an address at a time. Until it has a name, it is called after its region. */
struct code_place jit_code_place(struct modules *modules, struct jit_code *code,
                                 uint64_t region_start, uint64_t address, uint64_t time);

#endif
