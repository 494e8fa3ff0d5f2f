#include "base/containers/intern.h"

#include <string.h>

/* Returns the id, or 0 with `*rank` set to the first free place under `hash`. */
static uint32_t search(const struct intern *table, struct interned wanted, uint64_t hash,
                       uint32_t *rank)
{
    for (*rank = 0;; ++*rank) {
        uint32_t id = map_get(&table->ids, hash, *rank);
        if (id == 0)
            return 0;
        const struct interned *known = &table->strings.items[id - 1];
        if (known->size == wanted.size &&
            (wanted.size == 0 || memcmp(known->bytes, wanted.bytes, wanted.size) == 0))
            return id;
    }
}

uint32_t intern_find(const struct intern *table, const void *bytes, size_t size)
{
    uint32_t rank;
    return search(table, (struct interned){bytes, size}, hash_bytes(bytes, size), &rank);
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t size)
{
    uint64_t hash = hash_bytes(bytes, size);
    uint32_t rank;
    uint32_t id = search(table, (struct interned){bytes, size}, hash, &rank);
    if (id != 0)
        return id;
    VEC_PUSH(&table->strings, (struct interned){arena_copy(&table->storage, bytes, size), size});
    map_put(&table->ids, hash, rank, intern_count(table));
    return intern_count(table);
}

const char *intern_string(struct intern *table, const char *text)
{
    return intern_text(table, intern_add(table, text, strlen(text)));
}

size_t intern_bytes(const struct intern *table)
{
    return map_bytes(&table->ids) + table->strings.capacity * sizeof(struct interned) +
           table->storage.bytes;
}

void intern_free(struct intern *table)
{
    map_free(&table->ids);
    VEC_FREE(&table->strings);
    arena_free(&table->storage);
}
