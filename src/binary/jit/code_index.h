/* Address ranges that keep arriving and may overlap, as a JIT's do. A zeroed index is empty. */
#ifndef STACKTOP_BINARY_JIT_CODE_INDEX_H
#define STACKTOP_BINARY_JIT_CODE_INDEX_H

#include "base/containers/map.h"
#include "base/containers/vec.h"

#include <stdbool.h>

struct code_range {
    uint64_t start;
    uint64_t size;
};

struct code_link {
    uint32_t range;
    uint32_t older; /* the index of the next link plus one, or 0 */
};

struct code_index {
    VEC(struct code_range) ranges; /* in order of arrival */
    VEC(struct code_link) links;
    struct map newest_link; /* (block, its size class) to an index plus one */
};

typedef VEC(uint32_t) code_range_list;

/* Adds the range with the index `ranges.count`. False if it is empty or absurd, or we are full. */
bool code_index_add(struct code_index *index, uint64_t start, uint64_t size);

/* Replaces `found` with the indexes of the ranges that hold `address`, oldest first. */
void code_index_find(const struct code_index *index, uint64_t address, code_range_list *found);

/* Releases the memory and leaves the index empty. */
void code_index_free(struct code_index *index);

#endif
