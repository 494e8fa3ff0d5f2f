#include "base/containers/arena.h"

#include "base/alloc.h"

#include <stdint.h>
#include <string.h>

enum {
    SMALLEST_BLOCK = 1024,
    LARGEST_BLOCK = 256 * 1024
};

struct arena_block {
    struct arena_block *older;
    size_t used, capacity; /* in words */
    uint64_t words[];
};

static void add_block(struct arena *arena, size_t words)
{
    size_t usual = MIN(arena->bytes + SMALLEST_BLOCK, (size_t)LARGEST_BLOCK) / sizeof(uint64_t);
    size_t capacity = MAX(words, usual);
    size_t header = sizeof(struct arena_block) / sizeof(uint64_t) + 1;
    struct arena_block *block = xreallocarray(NULL, header + capacity, sizeof(uint64_t));
    *block = (struct arena_block){.older = arena->newest, .capacity = capacity};
    arena->newest = block;
    arena->bytes += capacity * sizeof(uint64_t);
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size_t words = size / sizeof(uint64_t) + (size % sizeof(uint64_t) != 0);
    if (!arena->newest || arena->newest->capacity - arena->newest->used < words)
        add_block(arena, words);
    void *memory = arena->newest->words + arena->newest->used;
    arena->newest->used += words;
    return memory;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_alloc(arena, size + 1);
    if (size > 0)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    arena->bytes = 0;
}
