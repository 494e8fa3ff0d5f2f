#include "binary/dwarf/range_tree.h"

#include "base/containers/bisect.h"

enum {
    MOST_RANGES = 32 * 1024 * 1024
};

uint64_t range_tree_add_entry(struct range_tree *tree, Dwarf_Die *entry, uint64_t bias,
                              uint32_t owner)
{
    uint64_t first = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; tree->ranges_read < MOST_RANGES &&
                             (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
        tree->ranges_read++;
        struct nested_range range = {start + bias, end + bias, owner, 0};
        /* Linkers leave 0, 1 or -1 as the address of the code that they discard. */
        if (range.start <= 1 || range.start >= range.end)
            continue;
        VEC_PUSH(&tree->ranges, range);
        first = first ? first : range.start;
    }
    return first;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct nested_range *first = left, *second = right;
    if (first->start != second->start)
        return COMPARE(first->start, second->start);
    if (first->end != second->end)
        return COMPARE(second->end, first->end);
    return COMPARE(first->owner, second->owner);
}

/* Goes outwards from the range `candidate` (an index plus one) to one that holds `address`. */
static uint32_t holding(const struct range_tree *tree, uint32_t candidate, uint64_t address)
{
    while (candidate != 0 && tree->ranges.items[candidate - 1].end <= address)
        candidate = tree->ranges.items[candidate - 1].enclosing;
    return candidate;
}

void range_tree_finish(struct range_tree *tree)
{
    VEC_SORT(&tree->ranges, compare_ranges);
    for (uint32_t i = 0; i < tree->ranges.count; i++)
        tree->ranges.items[i].enclosing = holding(tree, i, tree->ranges.items[i].start);
}

uint32_t range_tree_find(const struct range_tree *tree, uint64_t address)
{
    size_t above = VEC_BISECT(&tree->ranges, start, address);
    /* Neighbouring ranges of a caller may be cut inside its callee's, so the deepest one wins. */
    uint32_t owner = 0;
    for (uint32_t at = holding(tree, (uint32_t)above, address); at != 0;
         at = holding(tree, tree->ranges.items[at - 1].enclosing, address))
        owner = MAX(owner, tree->ranges.items[at - 1].owner);
    return owner;
}
