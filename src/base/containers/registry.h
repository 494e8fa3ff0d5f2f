/* Objects under a 64-bit key, for those that come and go. A zeroed registry is empty. */
#ifndef STACKTOP_BASE_CONTAINERS_REGISTRY_H
#define STACKTOP_BASE_CONTAINERS_REGISTRY_H

#include "base/containers/map.h"
#include "base/containers/vec.h"

struct registry_entry {
    uint64_t key;
    void *object;
};

struct registry {
    struct map index;
    VEC(struct registry_entry) entries; /* in no order; walk backwards to remove on the way */
};

/* The object under a key, or NULL. */
static inline void *registry_get(const struct registry *registry, uint64_t key)
{
    uint32_t position = map_get(&registry->index, key, 0);
    return position ? registry->entries.items[position - 1].object : NULL;
}

/* Stores an object, replacing any earlier one. The registry does not own it. */
void registry_put(struct registry *registry, uint64_t key, void *object);

/* Forgets a key if `object` is what it holds. The last entry takes its place. */
void registry_remove(struct registry *registry, uint64_t key, const void *object);

/* Releases the memory, but not the objects, and leaves the registry empty. */
void registry_free(struct registry *registry);

#endif
