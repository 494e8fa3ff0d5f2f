/* Address ranges that may nest, for finding the innermost at an address. A zeroed tree is empty. */
#ifndef STACKTOP_BINARY_DWARF_RANGE_TREE_H
#define STACKTOP_BINARY_DWARF_RANGE_TREE_H

#include "base/containers/vec.h"

#include <elfutils/libdw.h>

struct nested_range {
    uint64_t start;
    uint64_t end;
    uint32_t owner;     /* not 0; of equal ranges, the higher owner is the inner one */
    uint32_t enclosing; /* an index plus one, or 0 */
};

struct range_tree {
    VEC(struct nested_range) ranges;
    size_t ranges_read; /* with the discarded ones; any number of entries may share one list */
};

/* Adds the code ranges of a DWARF entry, moved by `bias`. Returns the first start, or 0. */
uint64_t range_tree_add_entry(struct range_tree *tree, Dwarf_Die *entry, uint64_t bias,
                              uint32_t owner);

/* Prepares for lookups, after the last addition. */
void range_tree_finish(struct range_tree *tree);

/* The owner of the innermost range that holds an address, or 0. */
uint32_t range_tree_find(const struct range_tree *tree, uint64_t address);

#endif
