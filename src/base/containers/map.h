/*
 * A hash table from a pair of integers to a non-zero id, such as (address, module) to location.
 * Pass 0 as the tag where one integer is enough. A zeroed map is empty.
 */
#ifndef STACKTOP_BASE_CONTAINERS_MAP_H
#define STACKTOP_BASE_CONTAINERS_MAP_H

#include "base/containers/hash.h"

struct map_entry {
    uint64_t key;
    uint32_t tag;
    uint32_t value; /* 0 marks a free entry */
};

struct map {
    struct map_entry *entries; /* `capacity` of them, in no order */
    size_t count;
    size_t capacity;
};

/* For the functions below: where a key is, or would go, in a map that has room. */
static inline struct map_entry *map_probe(const struct map *map, uint64_t key, uint32_t tag)
{
    size_t mask = map->capacity - 1;
    for (size_t at = (size_t)hash_pair(key, tag) & mask;; at = (at + 1) & mask) {
        struct map_entry *entry = &map->entries[at];
        if (entry->value == 0 || (entry->key == key && entry->tag == tag))
            return entry;
    }
}

/* The value under a key, or 0. */
static inline uint32_t map_get(const struct map *map, uint64_t key, uint32_t tag)
{
    return map->count > 0 ? map_probe(map, key, tag)->value : 0;
}

/* Stores a non-zero value, replacing any earlier one. */
void map_put(struct map *map, uint64_t key, uint32_t tag, uint32_t value);

/*
 * For a map whose values are places in an array of `count` items, plus 1: the index of a key's
 * item. A new key gets the index `count`, and the caller must append its item.
 */
static inline size_t map_index(struct map *map, uint64_t key, uint32_t tag, size_t count)
{
    uint32_t number = map_get(map, key, tag);
    if (number != 0)
        return number - 1;
    map_put(map, key, tag, (uint32_t)count + 1);
    return count;
}

/* Forgets a key, if it is there. */
void map_remove(struct map *map, uint64_t key, uint32_t tag);

/* Forgets every key but keeps the memory. */
void map_clear(struct map *map);

/* The memory that the map holds. */
size_t map_bytes(const struct map *map);

/* Releases the memory and leaves the map empty. */
void map_free(struct map *map);

#endif
