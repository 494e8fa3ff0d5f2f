#include "binary/dwarf/unit_scopes.h"

#include "base/cancel.h"
#include "binary/dwarf/entry.h"

#include <dwarf.h>

enum {
    MOST_NESTING = 512
};

struct level {
    Dwarf_Die entry;
    uint32_t scope; /* the one that the entry lies in */
};

/* Rust defines its functions inside namespaces and types, and C++ its lambdas inside functions. */
static bool may_hold_code(int tag)
{
    switch (tag) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return true;
    default:
        return false;
    }
}

/* Records an entry if it has code, and returns the scope that its children lie in. */
static uint32_t visit(struct unit_scopes *index, struct level *level, int tag, uint64_t bias)
{
    bool inlined = tag == DW_TAG_inlined_subroutine;
    if (tag != DW_TAG_subprogram && !inlined)
        return level->scope;
    if (inlined && level->scope == 0) /* in a function that the linker discarded */
        return 0;
    uint32_t id = (uint32_t)index->scopes.count + 1;
    uint64_t start = range_tree_add_entry(&index->tree, &level->entry, bias, id);
    if (start == 0 && !inlined)
        return 0;
    VEC_PUSH(&index->scopes,
             (struct scope){dwarf_dieoffset(&level->entry), inlined ? level->scope : 0, start});
    if (!inlined)
        map_put(&index->copies, (uintptr_t)entry_declaration(level->entry).addr, 0, id);
    return id;
}

/* Moves to the next entry that is not a child of the present one, and returns the new depth. */
static size_t advance(struct level *levels, size_t depth)
{
    while (depth > 0 && dwarf_siblingof(&levels[depth - 1].entry, &levels[depth - 1].entry) != 0)
        depth--;
    return depth;
}

void unit_scopes_build(struct unit_scopes *index, Dwarf_Die *root, uint64_t bias,
                       const atomic_bool *cancel)
{
    struct level *levels = xcalloc(MOST_NESTING, sizeof *levels);
    size_t depth = dwarf_child(root, &levels[0].entry) == 0;
    const char *furthest = root->addr;
    while (depth > 0 && !is_cancelled(cancel)) {
        struct level *level = &levels[depth - 1];
        /* Entries come in the order of their bytes, unless sibling links are damaged. */
        if ((const char *)level->entry.addr <= furthest)
            break;
        furthest = level->entry.addr;
        int tag = dwarf_tag(&level->entry);
        uint32_t scope = visit(index, level, tag, bias);
        if (may_hold_code(tag) && depth < MOST_NESTING &&
            dwarf_child(&level->entry, &levels[depth].entry) == 0)
            levels[depth++].scope = scope;
        else
            depth = advance(levels, depth);
    }
    free(levels);
    range_tree_finish(&index->tree);
}

uint64_t unit_scopes_copy_of(const struct unit_scopes *index, const Dwarf_Die *declaration)
{
    uint32_t id = map_get(&index->copies, (uintptr_t)declaration->addr, 0);
    return id != 0 ? index->scopes.items[id - 1].start : 0;
}

size_t unit_scopes_bytes(const struct unit_scopes *index)
{
    return index->scopes.capacity * sizeof(struct scope) +
           index->tree.ranges.capacity * sizeof(struct nested_range) + map_bytes(&index->copies);
}

void unit_scopes_free(struct unit_scopes *index)
{
    VEC_FREE(&index->scopes);
    VEC_FREE(&index->tree.ranges);
    map_free(&index->copies);
}
