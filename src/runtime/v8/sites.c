#include "runtime/v8/sites.h"

#include "runtime/v8/positions.h"

enum {
    /* Indexes in deoptimization data, from that of the literals. */
    DEOPT_INLININGS = 5,
    DEOPT_EXITS_START = 6,
    INLINING_BYTES = 16,
    MOST_INLINED = 64,
    MOST_PLACES = 1 << 18,
};

/* The function may have died since its code was seen, and left its address to a newer one. */
static bool add_function(struct v8_sites *sites, const struct v8_tenant *tenant, v8_value shared,
                         int32_t character)
{
    struct code_place place;
    if (!v8_function_place(sites->functions, shared, character, &place) ||
        v8_script_of(sites->functions->heap, shared) > tenant->newest_script)
        return false;
    VEC_PUSH(&sites->places, place);
    return true;
}

static struct cursor table_of(struct v8_sites *sites, v8_value object, size_t field)
{
    struct v8_heap *heap = sites->functions->heap;
    return v8_read_bytes(heap, v8_peek(heap, object, field), &sites->table);
}

static bool add_bytecode(struct v8_sites *sites, const struct v8_tenant *bytecode, int32_t offset)
{
    const struct v8_layout *layout = sites->functions->heap->layout;
    struct cursor table = table_of(sites, bytecode->start, layout->at.bytecode_positions);
    return add_function(sites, bytecode, bytecode->shared,
                        offset < 0 ? V8_NOWHERE
                                   : v8_position_at(layout, table, (uint32_t)offset).character);
}

static bool add_baseline(struct v8_sites *sites, const struct v8_tenant *code,
                         const struct v8_tenant *bytecode, uint32_t offset)
{
    struct v8_heap *heap = sites->functions->heap;
    struct cursor table = table_of(sites, code->code, heap->layout->at.code_positions);
    struct cursor opcodes = v8_read_bytes(heap, bytecode->start, &sites->other_table);
    return add_bytecode(sites, bytecode, v8_baseline_origin(heap->layout, table, opcodes, offset));
}

static bool add_optimized(struct v8_sites *sites, const struct v8_tenant *code, uint32_t offset)
{
    struct v8_heap *heap = sites->functions->heap;
    uint32_t literals = heap->layout->at.deopt_literals;
    /* Calls in invalidated code are made to return to exits at its end, which have no position. */
    int32_t exits = v8_integer(v8_item(heap, code->data, literals + DEOPT_EXITS_START));
    if (offset == V8_ANY_OFFSET || (exits > 0 && offset + 1 >= (uint32_t)exits))
        return add_function(sites, code, code->shared, V8_NOWHERE);
    struct v8_position position = v8_position_at(
        heap->layout, table_of(sites, code->code, heap->layout->at.code_positions), offset);
    struct cursor inlinings = v8_read_bytes(
        heap, v8_item(heap, code->data, literals + DEOPT_INLININGS), &sites->other_table);
    for (size_t depth = 0; position.inlining != V8_NOWHERE; depth++) {
        struct cursor call = inlinings;
        cursor_take(&call, (uint64_t)position.inlining * INLINING_BYTES);
        struct v8_position caller = v8_position_of(cursor_u64(&call));
        uint32_t literal = cursor_u32(&call);
        v8_value shared = literal == UINT32_MAX /* a function inlined in itself */
                              ? code->shared
                              : v8_item(heap, v8_item(heap, code->data, literals), literal);
        if (call.failed || depth == MOST_INLINED ||
            !add_function(sites, code, v8_strong(shared), position.character))
            return false;
        position = caller;
    }
    return add_function(sites, code, code->shared, position.character);
}

static uint32_t new_site(struct v8_sites *sites, const struct v8_tenant *tenant,
                         const struct v8_tenant *bytecode, uint32_t offset)
{
    size_t first = sites->places.count;
    bool is_read = bytecode ? add_baseline(sites, tenant, bytecode, offset)
                   : tenant->kind == V8_KIND_OPTIMIZED
                       ? add_optimized(sites, tenant, offset)
                       : add_bytecode(sites, tenant, (int32_t)offset);
    if (!is_read) {
        sites->places.count = first;
        return 0;
    }
    VEC_PUSH(&sites->all,
             (struct v8_site){(uint32_t)first, (uint32_t)(sites->places.count - first)});
    return (uint32_t)sites->all.count;
}

static uint32_t find_site(struct v8_sites *sites, const struct v8_tenant *tenant,
                          const struct v8_tenant *bytecode, uint32_t offset)
{
    uint64_t key = tenant->fingerprint + (bytecode ? bytecode->fingerprint : 0);
    uint32_t number = map_get(&sites->numbers, key, offset);
    if (number)
        return number;
    if (sites->places.count > MOST_PLACES)
        v8_sites_clear(sites);
    /* The function's own name is kept for when its tables can no longer be read. */
    const struct v8_tenant *owner = bytecode ? bytecode : tenant;
    uint32_t whole = map_get(&sites->numbers, owner->fingerprint, V8_ANY_OFFSET);
    if (!whole) {
        whole = new_site(sites, owner, NULL, V8_ANY_OFFSET);
        if (!whole)
            return 0;
        map_put(&sites->numbers, owner->fingerprint, V8_ANY_OFFSET, whole);
    }
    number = offset == V8_ANY_OFFSET ? 0 : new_site(sites, tenant, bytecode, offset);
    if (number)
        map_put(&sites->numbers, key, offset, number);
    return number ? number : whole;
}

bool v8_sites_add(struct v8_sites *sites, const struct v8_tenant *tenant,
                  const struct v8_tenant *bytecode, uint32_t offset, struct runtime_sample *sample)
{
    uint32_t number = find_site(sites, tenant, bytecode, offset);
    if (!number)
        return false;
    struct v8_site site = sites->all.items[number - 1];
    for (uint32_t i = 0; i < site.count; i++)
        runtime_add(sample, sites->places.items[site.first + i]);
    return true;
}

void v8_sites_clear(struct v8_sites *sites)
{
    map_free(&sites->numbers);
    VEC_FREE(&sites->all);
    VEC_FREE(&sites->places);
    buffer_free(&sites->table);
    buffer_free(&sites->other_table);
}
