/* The functions of one compilation unit and the calls inlined into them, indexed by address. */
#ifndef STACKTOP_BINARY_DWARF_UNIT_SCOPES_H
#define STACKTOP_BINARY_DWARF_UNIT_SCOPES_H

#include "base/containers/map.h"
#include "binary/dwarf/range_tree.h"

#include <stdatomic.h>
#include <stdbool.h>

struct scope {
    Dwarf_Off entry;
    uint32_t caller; /* of an inlined call: an index plus one; 0 for a function */
    uint64_t start;
};

/* Starts zeroed. */
struct unit_scopes {
    VEC(struct scope) scopes;
    struct range_tree tree; /* owners are indexes plus one */
    struct map copies;      /* a declaration's place in memory to a function that defines it */
};

/* Indexes the unit under `root`, whose addresses lack `bias`. Stops early once `cancel` is set. */
void unit_scopes_build(struct unit_scopes *index, Dwarf_Die *root, uint64_t bias,
                       const atomic_bool *cancel);

/* The address of a copy of the function `declaration` that is not inlined, or 0. */
uint64_t unit_scopes_copy_of(const struct unit_scopes *index, const Dwarf_Die *declaration);

/* The memory that the index holds. */
size_t unit_scopes_bytes(const struct unit_scopes *index);

/* Releases the memory. */
void unit_scopes_free(struct unit_scopes *index);

#endif
