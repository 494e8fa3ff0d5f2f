#include "runtime/v8/code.h"

#include "base/clock.h"

enum {
    INSTRUCTIONS_CODE = 8,
    CODE_START = 40,
    CODE_KIND_MASK = 15,
    CODE_ALIGNMENT = 32,
    MOST_CODE_BYTES = 1 << 20,
    SCAN_BYTES = 4096,

    DEOPT_INLINED_COUNT = 1,
    MOST_INLINED = 256,
    /* Indexes in deoptimization data, from that of the literals. */
    DEOPT_COMPILATION = 3,
    DEOPT_SHARED = 4,
    WRAPPED = 8, /* the offset of what an InterpreterData or a wrapper holds */

    SCRIPT_FUNCTIONS = 88,
    MOST_SEARCHED = 1 << 16,
    SEARCH_REST = 100, /* times as long as a search took passes before the next */
    MOST_ENTRIES = 1 << 18,
};

static const uint64_t LAST_MOMENT = 500 * MILLISECOND;
static const uint64_t CHURN_MEMORY = 5 * SECOND;

int32_t v8_script_of(struct v8_heap *heap, v8_value shared)
{
    v8_value script = v8_peek(heap, shared, heap->layout->at.shared_script);
    return v8_integer(v8_peek(heap, script, V8_SCRIPT_ID));
}

/* Inlined functions come first among the literals. */
static int32_t newest_script_in(struct v8_heap *heap, const struct v8_tenant *tenant)
{
    int32_t newest = tenant->script;
    if (tenant->kind != V8_KIND_OPTIMIZED)
        return newest;
    v8_value literals = v8_item(heap, tenant->data, heap->layout->at.deopt_literals);
    uint32_t count = (uint32_t)v8_integer(v8_item(heap, tenant->data, DEOPT_INLINED_COUNT));
    for (uint32_t i = 0; i < MIN(count, MOST_INLINED); i++) {
        int32_t script = v8_script_of(heap, v8_strong(v8_item(heap, literals, i)));
        newest = MAX(newest, script);
    }
    return newest;
}

static void describe_optimized(struct v8_heap *heap, struct v8_tenant *tenant)
{
    v8_value items[DEOPT_SHARED + 1];
    uint64_t first = V8_ARRAY_ITEMS + (uint64_t)heap->layout->at.deopt_literals * V8_WORD;
    if (!target_read(heap->memory, tenant->data - 1 + first, items, sizeof items))
        return;
    tenant->shared = items[DEOPT_SHARED];
    if (heap->layout->at.deopt_literals > 2)
        tenant->shared = v8_peek(heap, tenant->shared, WRAPPED);
    /* These stay the same when the function moves. Dead code may lie intact while it is reused. */
    tenant->script = v8_script_of(heap, tenant->shared);
    tenant->fingerprint = hash_pair(hash_pair(tenant->start, (uint32_t)tenant->script),
                                    items[DEOPT_COMPILATION] + tenant->size);
}

static struct v8_tenant read_code(struct v8_heap *heap, uint64_t start)
{
    const struct v8_layout *layout = heap->layout;
    const struct v8_offsets *at = &layout->at;
    struct v8_object code;
    struct v8_tenant tenant = {.start = start};
    if (!v8_read(heap, start - at->instructions_start + 1, V8_INSTRUCTIONS, &code))
        return tenant;
    if (layout->types[V8_INSTRUCTIONS] != layout->types[V8_CODE] &&
        (!v8_read(heap, v8_field(&code, INSTRUCTIONS_CODE), V8_CODE, &code) ||
         v8_field(&code, CODE_START) != start))
        return tenant;
    uint64_t kind = v8_field(&code, at->code_flags) & CODE_KIND_MASK;
    tenant.kind = kind > at->baseline_kind    ? V8_KIND_OPTIMIZED
                  : kind == at->baseline_kind ? V8_KIND_BASELINE
                  : kind == at->regexp_kind   ? V8_KIND_REGEXP
                                              : V8_KIND_STUB;
    tenant.size = (uint32_t)v8_field(&code, at->code_size);
    tenant.code = code.self;
    tenant.data = v8_field(&code, at->code_data);
    if (tenant.kind == V8_KIND_BASELINE && v8_read(heap, tenant.data, V8_INTERPRETER_DATA, &code))
        tenant.data = v8_field(&code, WRAPPED);
    tenant.fingerprint = hash_pair(hash_pair(start, tenant.data), tenant.size);
    if (tenant.kind == V8_KIND_OPTIMIZED)
        describe_optimized(heap, &tenant);
    return tenant;
}

/* Looks back from `pc` for the nearest header of code. */
static struct v8_tenant scan_for_code(struct v8_heap *heap, uint64_t pc)
{
    uint64_t header = heap->layout->at.instructions_start;
    uint64_t candidate = pc - pc % CODE_ALIGNMENT - header;
    uint64_t words[SCAN_BYTES / V8_WORD], page = 1;
    for (; pc - candidate < MOST_CODE_BYTES; candidate -= CODE_ALIGNMENT) {
        if (page != candidate - candidate % SCAN_BYTES) {
            page = candidate - candidate % SCAN_BYTES;
            if (!target_read(heap->memory, page, words, sizeof words))
                break;
        }
        if (!v8_map_is(heap, words[(candidate - page) / V8_WORD], V8_INSTRUCTIONS))
            continue;
        struct v8_tenant tenant = read_code(heap, candidate + header);
        return pc - tenant.start < tenant.size
                   ? tenant
                   : (struct v8_tenant){.start = pc, .is_among_code = true};
    }
    return (struct v8_tenant){.start = pc};
}

static void welcome(struct v8_tenants *tenants, const struct v8_tenant *old, struct v8_tenant *new)
{
    new->newest_script = newest_script_in(tenants->functions->heap, new);
    uint64_t now = clock_now();
    if (old->shared && new->script > old->script) {
        tenants->lost_script =
            now < tenants->churns_until ? MIN(tenants->lost_script, old->script) : old->script;
        tenants->churns_until = now + CHURN_MEMORY;
    }
    new->is_suspect = old->first_seen != 0 ||
                      (now<tenants->churns_until &&new->newest_script> tenants->lost_script);
    new->first_seen = new->first_seen ? new->first_seen : now;
}

/* Notes what was found at an address by reading that began at `read_at`. Returns its number. */
static uint32_t record(struct v8_tenants *tenants, struct v8_tenant found, uint64_t read_at)
{
    size_t index =
        map_index(&tenants->by_start, found.start, found.kind == V8_KIND_NONE, tenants->all.count);
    VEC_EXTEND(&tenants->all, index + 1);
    struct v8_tenant *known = &tenants->all.items[index];
    if (known->first_seen && known->fingerprint == found.fingerprint) {
        found.first_seen = known->first_seen;
        found.is_suspect = known->is_suspect;
        found.newest_script = known->newest_script;
    } else {
        welcome(tenants, known, &found);
    }
    found.last_seen = read_at;
    *known = found;
    return (uint32_t)index + 1;
}

/* When a program ends, its last samples outlive its heap. What was there a moment ago still holds.
 */
static bool has_just_vanished(struct v8_heap *heap, const struct v8_tenant *known, uint64_t time)
{
    uint8_t byte;
    return known->kind != V8_KIND_NONE && !known->is_suspect &&
           time < known->last_seen + LAST_MOMENT &&
           !target_read(heap->memory, known->start, &byte, 1);
}

static void keep_in_bounds(struct v8_tenants *tenants)
{
    if (tenants->all.count + tenants->by_pc.count > MOST_ENTRIES)
        v8_tenants_clear(tenants);
}

static bool is_trusted(const struct v8_tenants *tenants, const struct v8_tenant *known,
                       uint64_t time)
{
    return time <= known->last_seen ||
           (known->kind != V8_KIND_NONE && !known->is_suspect && time > tenants->churns_until &&
            time <= runtime_trusts_until(known->first_seen, known->last_seen));
}

struct v8_tenant v8_code_at(struct v8_tenants *tenants, uint64_t pc, uint64_t time)
{
    struct v8_heap *heap = tenants->functions->heap;
    uint32_t number = map_get(&tenants->by_pc, pc, 0);
    struct v8_tenant found = number ? tenants->all.items[number - 1] : (struct v8_tenant){0};
    if (number && is_trusted(tenants, &found, time) &&
        (found.kind == V8_KIND_NONE || pc - found.start < found.size))
        return found;
    keep_in_bounds(tenants);
    uint64_t now = clock_now();
    struct v8_tenant known = found;
    if (known.kind != V8_KIND_NONE)
        found = read_code(heap, known.start);
    if (pc - found.start >= found.size) {
        if (pc - known.start < known.size && has_just_vanished(heap, &known, time))
            return known;
        found = scan_for_code(heap, pc);
    }
    number = record(tenants, found, now);
    map_put(&tenants->by_pc, pc, 0, number);
    return tenants->all.items[number - 1];
}

static v8_value bytecode_in(struct v8_heap *heap, const struct v8_object *shared)
{
    const struct v8_layout *layout = heap->layout;
    struct v8_object data;
    bool is_read = v8_read_any(heap, v8_field(shared, V8_SHARED_DATA), &data);
    if (is_read && data.type == layout->types[V8_CODE])
        is_read = v8_read_any(heap, v8_field(&data, layout->at.code_data), &data);
    if (is_read && data.type == layout->types[V8_INTERPRETER_DATA])
        is_read = v8_read_any(heap, v8_field(&data, WRAPPED), &data);
    return is_read && data.type == layout->types[V8_BYTECODE] ? data.self : 0;
}

v8_value v8_bytecode_of(struct v8_heap *heap, v8_value shared)
{
    struct v8_object object;
    return v8_read(heap, shared, V8_SHARED, &object) ? bytecode_in(heap, &object) : 0;
}

static uint64_t fingerprint_of(v8_value bytecode, struct v8_owner owner)
{
    return hash_pair(hash_pair(bytecode, owner.shared), (uint32_t)owner.script);
}

/* Fills in `found` if the function has the bytecode now. */
static bool try_owner(struct v8_heap *heap, v8_value shared, struct v8_tenant *found)
{
    const struct v8_offsets *at = &heap->layout->at;
    struct v8_object object;
    if (!v8_read(heap, shared, V8_SHARED, &object) ||
        (v8_field(&object, V8_SHARED_DATA) != found->start &&
         bytecode_in(heap, &object) != found->start))
        return false;
    found->script = v8_integer(v8_peek(heap, v8_field(&object, at->shared_script), V8_SCRIPT_ID));
    found->kind = V8_KIND_BYTECODE;
    found->shared = shared;
    found->fingerprint = fingerprint_of(found->start, (struct v8_owner){shared, found->script});
    return true;
}

/* A script's functions mostly lie side by side, so they are read a page at a time. */
static void search_script(struct v8_tenants *tenants, int32_t script_id, v8_value list,
                          size_t count)
{
    struct v8_heap *heap = tenants->functions->heap;
    v8_value *functions = xcalloc(count, sizeof *functions);
    uint64_t words[SCAN_BYTES / V8_WORD], page = 1;
    heap->memory->read(heap->memory, list - 1 + V8_ARRAY_ITEMS, functions, count * V8_WORD);
    for (size_t i = 0; i < count; i++) {
        v8_value shared = v8_strong(functions[i]);
        uint64_t field = shared - 1 + V8_SHARED_DATA;
        if (!v8_is_pointer(shared))
            continue;
        if (page != field - field % SCAN_BYTES) {
            page = field - field % SCAN_BYTES;
            if (!target_read(heap->memory, page, words, sizeof words))
                break;
        }
        VEC_PUSH(&tenants->owners, (struct v8_owner){shared, script_id});
        map_put(&tenants->owner_numbers, words[(field - page) / V8_WORD], 0,
                (uint32_t)tenants->owners.count);
    }
    free(functions);
}

/* Bytecode does not point to its function, and a short-lived closure is gone before it is read. */
static bool search_scripts(struct v8_tenants *tenants, uint64_t now)
{
    struct v8_heap *heap = tenants->functions->heap;
    if (now < tenants->next_search)
        return false;
    map_clear(&tenants->owner_numbers);
    tenants->owners.count = 0;
    size_t budget = MOST_SEARCHED;
    for (size_t i = tenants->functions->scripts.count; i-- > 0 && budget > 0; budget--) {
        struct v8_object script;
        if (!v8_read(heap, tenants->functions->scripts.items[i].object, V8_SCRIPT, &script))
            continue;
        v8_value list = v8_field(&script, SCRIPT_FUNCTIONS);
        size_t count = (uint32_t)v8_integer(v8_peek(heap, list, V8_ARRAY_LENGTH));
        if (count == 0 || count >= budget)
            continue;
        budget -= count;
        search_script(tenants, v8_integer(v8_field(&script, V8_SCRIPT_ID)), list, count);
    }
    tenants->searched_at = clock_now();
    tenants->next_search = now + MAX((tenants->searched_at - now) * SEARCH_REST, 50 * MILLISECOND);
    return true;
}

static bool try_searched(struct v8_tenants *tenants, struct v8_clues clues, struct v8_tenant *found)
{
    uint32_t number = map_get(&tenants->owner_numbers, clues.bytecode, 0);
    if (!number && clues.baseline_code)
        number = map_get(&tenants->owner_numbers, clues.baseline_code, 0);
    struct v8_owner owner = number ? tenants->owners.items[number - 1] : (struct v8_owner){0};
    if (!try_owner(tenants->functions->heap, owner.shared, found))
        return false;
    if (found->fingerprint == fingerprint_of(found->start, owner))
        found->first_seen = tenants->searched_at;
    return true;
}

struct v8_tenant v8_bytecode_at(struct v8_tenants *tenants, struct v8_clues clues, uint64_t time)
{
    struct v8_heap *heap = tenants->functions->heap;
    struct v8_tenant found = {.start = clues.bytecode};
    if (!v8_is_pointer(clues.bytecode))
        return found;
    uint32_t number = map_get(&tenants->by_start, clues.bytecode, 0);
    struct v8_tenant known = number ? tenants->all.items[number - 1] : found;
    if (known.kind == V8_KIND_BYTECODE && is_trusted(tenants, &known, time))
        return known;
    keep_in_bounds(tenants);
    uint64_t now = clock_now();
    /* Of two functions that both seem to own it, one is dead, and that is the older one. */
    v8_value called = v8_peek(heap, clues.closure, heap->layout->at.closure_shared);
    bool is_called = try_owner(heap, called, &found) && found.script >= known.script;
    if (!is_called && has_just_vanished(heap, &known, time))
        return known;
    if (is_called || try_owner(heap, known.shared, &found) || found.kind == V8_KIND_BYTECODE ||
        try_searched(tenants, clues, &found) ||
        (search_scripts(tenants, now) && try_searched(tenants, clues, &found))) {
        number = record(tenants, found, now);
        return tenants->all.items[number - 1];
    }
    return found;
}

void v8_tenants_clear(struct v8_tenants *tenants)
{
    VEC_FREE(&tenants->all);
    VEC_FREE(&tenants->owners);
    map_free(&tenants->by_start);
    map_free(&tenants->by_pc);
    map_free(&tenants->owner_numbers);
}
