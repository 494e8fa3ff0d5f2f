/* Gives each distinct byte string an id, counting from 1. A zeroed table is empty. */
#ifndef STACKTOP_BASE_CONTAINERS_INTERN_H
#define STACKTOP_BASE_CONTAINERS_INTERN_H

#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/containers/vec.h"

struct interned {
    const char *bytes;
    size_t size;
};

struct intern {
    struct map ids; /* (hash, how many others had that hash first) to id */
    VEC(struct interned) strings;
    struct arena storage;
};

/* The id of these bytes, or 0 if they were never added. */
uint32_t intern_find(const struct intern *table, const void *bytes, size_t size);

/* The id of these bytes. New ones are copied and get the id intern_count() + 1. */
uint32_t intern_add(struct intern *table, const void *bytes, size_t size);

/* The table's own copy of a C string. Equal strings give the same pointer. */
const char *intern_string(struct intern *table, const char *text);

/* The bytes of an id, followed by a zero byte. They stay in place until intern_free(). */
static inline const char *intern_text(const struct intern *table, uint32_t id)
{
    return table->strings.items[id - 1].bytes;
}

/* The number of distinct strings, which is also the highest id. */
static inline uint32_t intern_count(const struct intern *table)
{
    return (uint32_t)table->strings.count;
}

/* The memory that the table holds. */
size_t intern_bytes(const struct intern *table);

/* Releases the memory and leaves the table empty. */
void intern_free(struct intern *table);

#endif
