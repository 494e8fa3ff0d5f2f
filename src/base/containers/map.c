#include "base/containers/map.h"

#include "base/alloc.h"

#include <string.h>

enum {
    SMALLEST_CAPACITY = 16
};

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : SMALLEST_CAPACITY;
    map->entries = xcalloc(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.entries[i].value != 0)
            *map_probe(map, old.entries[i].key, old.entries[i].tag) = old.entries[i];
    }
    free(old.entries);
}

void map_put(struct map *map, uint64_t key, uint32_t tag, uint32_t value)
{
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    struct map_entry *entry = map_probe(map, key, tag);
    map->count += entry->value == 0;
    *entry = (struct map_entry){.key = key, .tag = tag, .value = value};
}

void map_remove(struct map *map, uint64_t key, uint32_t tag)
{
    if (map_get(map, key, tag) == 0)
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(map_probe(map, key, tag) - map->entries);
    /* Pull back each later entry whose search would otherwise stop at the hole. */
    for (size_t at = (hole + 1) & mask; map->entries[at].value != 0; at = (at + 1) & mask) {
        size_t home = (size_t)hash_pair(map->entries[at].key, map->entries[at].tag) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void map_clear(struct map *map)
{
    if (map->count > 0)
        memset(map->entries, 0, map_bytes(map));
    map->count = 0;
}

size_t map_bytes(const struct map *map)
{
    return map->capacity * sizeof *map->entries;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
