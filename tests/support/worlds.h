/* Random profiles and queries, which follow from the number of a round. */
#ifndef STACKTOP_TESTS_SUPPORT_WORLDS_H
#define STACKTOP_TESTS_SUPPORT_WORLDS_H

#include "support/feeding.h"

/*
 * CPU time and waits of threads 1 to 4, in functions "a" to "f" of the modules app, libx and
 * [kernel], with recursion, inlines, cut stacks and names that come late. End `feeding` after use.
 */
struct world {
    struct feeding feeding;
    uint64_t seed;
    uint64_t time;
};

/* A world without samples. */
struct world world_new(uint64_t round);

/* Adds this many samples, and some names. */
void world_grow(struct world *world, uint32_t samples);

/* A number from 0 to `bound` - 1. */
uint32_t world_draw(struct world *world, uint32_t bound);

/* Sets at random the parts of a query that cannot change the selected weight. */
void world_draw_toggles(struct world *world, struct query *query);

/* Any query. */
struct query world_draw_query(struct world *world);

#endif
