/*
 * What stacks cost in memory once they are looked at. Tables and trees take several times as much
 * as the stacks themselves, and follow the number of distinct paths of functions: stacks that
 * differ only in addresses share a path, and inlined frames make it longer.
 */
#ifndef STACKTOP_PROFILE_MODEL_FOOTPRINT_H
#define STACKTOP_PROFILE_MODEL_FOOTPRINT_H

#include "profile/model/model_internal.h"

/* Starts zeroed. */
struct path_counter {
    struct trie paths;
    VEC(uint32_t) path_of_stack;
};

/* The nodes in the call tree of all stacks. Only those added since the last call cost time. */
size_t path_counter_update(struct path_counter *counter, const struct detail *detail);

/* Releases the memory. */
void path_counter_free(struct path_counter *counter);

/* The memory for the detail's stacks and cells, an analysis of them, and their next reduction. */
size_t footprint_of_stacks(const struct detail *detail, size_t paths);

#endif
