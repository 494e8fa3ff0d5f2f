/* A range is filed under the one or two blocks that it touches, of the least size that allows. */
#include "binary/jit/code_index.h"

enum {
    MOST_RANGES = 4 * 1024 * 1024,
    MOST_STEPS = 4096, /* through one block; older ranges than that are long replaced */
};

static const unsigned BLOCK_BITS[] = {9, 13, 18, 32};

static void link_block(struct code_index *index, uint64_t block, uint32_t size_class)
{
    uint32_t older = map_get(&index->newest_link, block, size_class);
    VEC_PUSH(&index->links, (struct code_link){(uint32_t)index->ranges.count, older});
    map_put(&index->newest_link, block, size_class, (uint32_t)index->links.count);
}

bool code_index_add(struct code_index *index, uint64_t start, uint64_t size)
{
    if (size == 0 || size > UINT32_MAX || start + size < start ||
        index->ranges.count >= MOST_RANGES)
        return false;
    uint32_t size_class = 0;
    while (size > (uint64_t)1 << BLOCK_BITS[size_class])
        size_class++;
    uint64_t first = start >> BLOCK_BITS[size_class];
    uint64_t last = (start + size - 1) >> BLOCK_BITS[size_class];
    link_block(index, first, size_class);
    if (last != first)
        link_block(index, last, size_class);
    VEC_PUSH(&index->ranges, (struct code_range){start, size});
    return true;
}

static int compare_indexes(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void code_index_find(const struct code_index *index, uint64_t address, code_range_list *found)
{
    found->count = 0;
    for (uint32_t size_class = 0; size_class < COUNT_OF(BLOCK_BITS); size_class++) {
        uint32_t next = map_get(&index->newest_link, address >> BLOCK_BITS[size_class], size_class);
        for (unsigned step = 0; next != 0 && step < MOST_STEPS; step++) {
            struct code_link link = index->links.items[next - 1];
            const struct code_range *range = &index->ranges.items[link.range];
            if (address - range->start < range->size)
                VEC_PUSH(found, link.range);
            next = link.older;
        }
    }
    VEC_SORT(found, compare_indexes);
}

void code_index_free(struct code_index *index)
{
    VEC_FREE(&index->ranges);
    VEC_FREE(&index->links);
    map_free(&index->newest_link);
}
