/* Binary search in anything whose keys ascend. */
#ifndef STACKTOP_BASE_CONTAINERS_BISECT_H
#define STACKTOP_BASE_CONTAINERS_BISECT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The key of the item at `index`. */
typedef uint64_t bisect_key(const void *table, size_t index);

/* How many of the `count` items have a key of at most `limit`: the index of the first above it. */
static inline size_t bisect(const void *table, size_t count, bisect_key *key_at, uint64_t limit)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (key_at(table, middle) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* For the macro: one member of each struct in an array. */
struct bisect_column {
    const uint64_t *first;
    size_t stride;
};

/* For the macro: the key at `index` of a struct bisect_column. */
static inline uint64_t bisect_column_key(const void *table, size_t index)
{
    const struct bisect_column *column = table;
    uint64_t key;
    memcpy(&key, (const char *)column->first + index * column->stride, sizeof key);
    return key;
}

/* As bisect(), in a VEC of structs that is sorted by their uint64_t `member`. */
#define VEC_BISECT(vec, member, limit)                                                             \
    ((vec)->count == 0                                                                             \
         ? 0                                                                                       \
         : bisect(&(struct bisect_column){&(vec)->items->member, sizeof *(vec)->items},            \
                  (vec)->count, bisect_column_key, limit))

#endif
