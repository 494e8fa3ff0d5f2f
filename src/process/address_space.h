/* The executable mappings of a process or the kernel. A new mapping replaces what it overlaps. */
#ifndef STACKTOP_PROCESS_ADDRESS_SPACE_H
#define STACKTOP_PROCESS_ADDRESS_SPACE_H

#include "process/modules.h"

struct mapping {
    struct code_region region;
    struct module *module; /* NULL for generated code */
    uint64_t offset;       /* in the file, of the region's start */
    bool is_resolved;      /* the region has its file and bias */
};

/* What all spaces share. Starts zeroed. */
struct space_totals {
    uint64_t last_version;
    size_t mappings;
    bool is_over_limit;
};

struct address_space {
    struct code_map code;
    struct modules *modules;
    struct space_totals *totals;
    VEC(struct mapping) mappings; /* by address, without overlaps */
    size_t recent;                /* where the last search ended */
};

/* An empty space. */
struct address_space address_space_new(struct modules *modules, struct space_totals *totals);

/* Adds a mapping, taking over a reference to its module. Past a limit it sends a notice instead. */
void address_space_map(struct address_space *space, const struct memory_mapping *mapping,
                       struct module *module);

/*
 * Whether a new mapping of no file only moves known code to other pages at the same address, as
 * loaders do to get huge pages. The file then still describes it.
 */
bool address_space_is_moving_code(struct address_space *space, const struct memory_mapping *mapping,
                                  uint32_t tid);

/* Replaces the mappings with those of another space, as fork() does. */
void address_space_copy(struct address_space *space, const struct address_space *from);

/* Removes every mapping and releases the memory. */
void address_space_clear(struct address_space *space);

/* The mapping of a region that the space's code map gave out. */
static inline const struct mapping *mapping_of(const struct code_region *region)
{
    return CONTAINER_OF(region, const struct mapping, region);
}

#endif
