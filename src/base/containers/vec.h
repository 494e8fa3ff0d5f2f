/* Growable arrays. A zeroed one is empty. The macros evaluate `vec` more than once. */
#ifndef STACKTOP_BASE_CONTAINERS_VEC_H
#define STACKTOP_BASE_CONTAINERS_VEC_H

#include "base/alloc.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* For the macros: the array, moved to where it has room for `wanted` items. */
NEVER_NULL void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t size);

/* For the macros: as vec_grow(), and zeroes the items from `count` up to `wanted`. */
NEVER_NULL void *vec_grow_zeroed(void *items, size_t *capacity, size_t count, size_t wanted,
                                 size_t size);

/* For the macros: qsort() that accepts an empty array. */
void vec_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

/* Makes room for `wanted` items in all. */
#define VEC_RESERVE(vec, wanted)                                                                   \
    ((vec)->items && (wanted) <= (vec)->capacity                                                   \
         ? (void)0                                                                                 \
         : (void)((vec)->items =                                                                   \
                      vec_grow((vec)->items, &(vec)->capacity, wanted, sizeof *(vec)->items)))

/* Appends a value, which must not depend on the array's count. */
#define VEC_PUSH(vec, ...)                                                                         \
    do {                                                                                           \
        VEC_RESERVE(vec, (vec)->count + 1);                                                        \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                                \
        (vec)->count++;                                                                            \
    } while (0)

/* Grows the array with zeroed items until it has at least `wanted`. */
#define VEC_EXTEND(vec, wanted)                                                                    \
    do {                                                                                           \
        size_t wanted_count = (wanted);                                                            \
        if (wanted_count > (vec)->count) {                                                         \
            (vec)->items = vec_grow_zeroed((vec)->items, &(vec)->capacity, (vec)->count,           \
                                           wanted_count, sizeof *(vec)->items);                    \
            (vec)->count = wanted_count;                                                           \
        }                                                                                          \
    } while (0)

#define VEC_LAST(vec) ((vec)->items[(vec)->count - 1])

#define VEC_SORT(vec, compare) vec_sort((vec)->items, (vec)->count, sizeof *(vec)->items, compare)

/* Loops with `item` pointing at each element. The body must not grow the array. */
#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         item && item < (vec)->items + (vec)->count; item++)

/* Removes every item that equals `value`, and keeps the order of the others. */
#define VEC_REMOVE(vec, value)                                                                     \
    do {                                                                                           \
        size_t kept_count = 0;                                                                     \
        VEC_EACH (other_item, vec)                                                                 \
            if (*other_item != (value))                                                            \
                (vec)->items[kept_count++] = *other_item;                                          \
        (vec)->count = kept_count;                                                                 \
    } while (0)

/* Releases the array and leaves it empty. */
#define VEC_FREE(vec)                                                                              \
    (free((void *)(vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

#endif
