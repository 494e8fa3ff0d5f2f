#include "base/containers/registry.h"

void registry_put(struct registry *registry, uint64_t key, void *object)
{
    uint32_t position = map_get(&registry->index, key, 0);
    if (position) {
        registry->entries.items[position - 1].object = object;
        return;
    }
    VEC_PUSH(&registry->entries, (struct registry_entry){key, object});
    map_put(&registry->index, key, 0, (uint32_t)registry->entries.count);
}

void registry_remove(struct registry *registry, uint64_t key, const void *object)
{
    uint32_t position = map_get(&registry->index, key, 0);
    if (!position || registry->entries.items[position - 1].object != object)
        return;
    struct registry_entry last = registry->entries.items[--registry->entries.count];
    registry->entries.items[position - 1] = last;
    map_put(&registry->index, last.key, 0, position);
    map_remove(&registry->index, key, 0);
}

void registry_free(struct registry *registry)
{
    map_free(&registry->index);
    VEC_FREE(&registry->entries);
}
