#include "base/containers/vec.h"

#include <string.h>

enum {
    SMALLEST_CAPACITY = 8
};

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t size)
{
    if (items && wanted <= *capacity)
        return items;
    size_t grown = MAX(*capacity + *capacity / 2, (size_t)SMALLEST_CAPACITY);
    *capacity = MAX(wanted, grown);
    return xreallocarray(items, *capacity, size);
}

void *vec_grow_zeroed(void *items, size_t *capacity, size_t count, size_t wanted, size_t size)
{
    char *grown = vec_grow(items, capacity, wanted, size);
    memset(grown + count * size, 0, (wanted - count) * size);
    return grown;
}

void vec_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}
