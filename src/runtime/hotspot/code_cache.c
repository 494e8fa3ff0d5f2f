#include "runtime/hotspot/code_cache.h"

#include "base/clock.h"
#include "base/containers/bisect.h"
#include "base/text.h"

enum {
    MOST_BLOB_BYTES = 4 * 1024 * 1024,
    MOST_FRAME_WORDS = 64 * 1024,
    MOST_CODELETS = 1024,
    HEADER_BYTES = 512,
    FREE_SEGMENT = 0xff,
    MOST_HOPS = 4096,
};

/* A method that has not run for so long is no likelier to have run just now than one never seen. */
static const uint64_t LATELY = 250 * MILLISECOND;

static bool read_heaps(struct code_cache *cache)
{
    const struct vm *vm = cache->vm;
    uint64_t array = vm_pointer(vm, 0, VM_HEAPS);
    uint64_t heaps = vm_pointer(vm, array, ARRAY_DATA);
    size_t count = (size_t)vm_member(vm, array, ARRAY_LENGTH, 4);
    for (size_t i = 0; i < MIN(count, MOST_CODE_HEAPS); i++) {
        uint64_t heap = target_word(vm->memory, heaps + i * sizeof heap);
        uint64_t space = heap + vm->facts[HEAP_MEMORY];
        cache->heaps[i] =
            (struct code_heap){vm_pointer(vm, space, SPACE_LOW), vm_pointer(vm, space, SPACE_HIGH),
                               vm_pointer(vm, heap + vm->facts[HEAP_SEGMENT_MAP], SPACE_LOW)};
        cache->segment_shift = (unsigned)vm_member(vm, heap, HEAP_SEGMENT_SHIFT, 4);
    }
    bool is_sound = cache->segment_shift >= 5 && cache->segment_shift <= 12;
    cache->heap_count = is_sound ? MIN(count, MOST_CODE_HEAPS) : 0;
    return cache->heap_count > 0;
}

/* The interpreter is a row of codelets, and those that deoptimization enters are made last. */
static bool read_interpreter(struct code_cache *cache)
{
    const struct vm *vm = cache->vm;
    uint64_t queue = vm_pointer(vm, 0, VM_INTERPRETER);
    uint64_t codelet = vm_pointer(vm, queue, QUEUE_BUFFER);
    cache->interpreter =
        (struct address_range){codelet, codelet + vm_member(vm, queue, QUEUE_END, 4)};
    cache->method_entries.count = 0;
    char description[32] = "";
    for (size_t i = 0; i < MOST_CODELETS && codelet < cache->interpreter.end; i++) {
        uint64_t end = codelet + vm_member(vm, codelet, CODELET_SIZE, 4);
        vm_string(vm, vm_pointer(vm, codelet, CODELET_DESCRIPTION), description,
                  sizeof description);
        if (text_starts_with(description, "method entry point"))
            VEC_PUSH(&cache->method_entries, (struct address_range){codelet, end});
        codelet = end;
    }
    return text_starts_with(description, "deoptimization") && codelet == cache->interpreter.end;
}

bool code_cache_open(struct code_cache *cache)
{
    cache->call_stub_return = vm_pointer(cache->vm, 0, VM_CALL_STUB_RETURN);
    return read_heaps(cache) && read_interpreter(cache);
}

const struct code_heap *code_cache_heap(const struct code_cache *cache, uint64_t address)
{
    for (size_t i = 0; i < cache->heap_count; i++)
        if (address >= cache->heaps[i].start && address < cache->heaps[i].end)
            return &cache->heaps[i];
    return NULL;
}

/* A heap has a byte for each segment, which says how far to go back towards its block's first. */
static uint64_t find_blob_start(const struct code_cache *cache, uint64_t address)
{
    const struct vm *vm = cache->vm;
    const struct code_heap *heap = code_cache_heap(cache, address);
    if (!heap)
        return 0;
    uint64_t segment = (address - heap->start) >> cache->segment_shift;
    for (size_t hops = 0; hops < MOST_HOPS; hops++) {
        uint8_t back;
        if (!target_read(vm->memory, heap->segment_map + segment, &back, 1) ||
            back == FREE_SEGMENT || back > segment)
            return 0;
        if (back == 0)
            return heap->start + (segment << cache->segment_shift) + vm->facts[HEAP_BLOCK_SIZEOF];
        segment -= back;
    }
    return 0;
}

static enum blob_kind kind_named(const char *name)
{
    if (text_equal(name, "nmethod"))
        return BLOB_COMPILED;
    if (text_equal(name, "native nmethod"))
        return BLOB_NATIVE;
    if (text_equal(name, "vtable chunks") || text_starts_with(name, "MethodHandles"))
        return BLOB_DISPATCH;
    if (strstr(name, "slow_subtype_check"))
        return BLOB_TYPE_CHECK;
    return text_starts_with(name, "I2C/C2I") ? BLOB_ADAPTER : BLOB_STUB;
}

static void read_positions(struct code_cache *cache, struct blob *blob, uint64_t code,
                           struct address_range table)
{
    const struct vm *vm = cache->vm;
    uint64_t stride = vm->facts[POSITION_SIZEOF];
    uint64_t size = table.end - table.start;
    if (size == 0 || size > MOST_BLOB_BYTES || stride < 2 * sizeof(uint32_t) || stride > size)
        return;
    uint8_t *bytes = xmalloc((size_t)size);
    struct cursor rows =
        cursor_over(bytes, vm->memory->read(vm->memory, table.start, bytes, (size_t)size));
    blob->positions.items =
        arena_alloc(&cache->memory, (size_t)(size / stride) * sizeof *blob->positions.items);
    while (rows.left >= stride) {
        struct cursor row = cursor_slice(&rows, stride);
        struct code_position position = {code + vm_copied_member(vm, row, POSITION_PC, 4),
                                         (uint32_t)vm_copied_member(vm, row, POSITION_SCOPE, 4)};
        if (position.scope != 0)
            blob->positions.items[blob->positions.count++] = position;
    }
    free(bytes);
}

/* Java 25 has offsets where there were pointers, and keeps the tables outside the code cache. */
static void read_nmethod(struct code_cache *cache, struct blob *blob)
{
    const struct vm *vm = cache->vm;
    struct cursor header = blob->bytes;
    bool is_split = vm->has[NMETHOD_IMMUTABLE_DATA];
    uint64_t base = is_split ? blob->start : 0;
    size_t width = is_split ? 4 : 8;
    uint64_t code = base + vm_copied_member(vm, header, BLOB_CODE, width);
    uint64_t tables =
        is_split ? vm_copied_member(vm, header, NMETHOD_IMMUTABLE_DATA, 8) : blob->start;
    blob->compile_id = (uint32_t)vm_copied_member(vm, header, NMETHOD_ID, 4);
    blob->method = vm_copied_member(vm, header, NMETHOD_METHOD, 8);
    blob->entry = is_split ? code + vm_copied_member(vm, header, NMETHOD_ENTRY, 2)
                           : vm_copied_member(vm, header, NMETHOD_ENTRY, 8);
    if (blob->kind == BLOB_NATIVE)
        return;
    blob->stubs = blob->start + vm_copied_member(vm, header, NMETHOD_STUBS, 4);
    blob->deopt_handlers[0] = base + vm_copied_member(vm, header, NMETHOD_DEOPT, width);
    blob->deopt_handlers[1] = base + vm_copied_member(vm, header, NMETHOD_DEOPT_HANDLE, width);
    blob->original_pc_slot = (uint32_t)vm_copied_member(vm, header, NMETHOD_ORIGINAL_PC, 4);
    blob->scopes = (is_split ? tables : 0) + vm_copied_member(vm, header, NMETHOD_SCOPES, width);
    blob->metadata = (is_split ? vm_copied_member(vm, header, BLOB_MUTABLE_DATA, 8) : blob->start) +
                     vm_copied_member(vm, header, NMETHOD_METADATA, 4);
    read_positions(
        cache, blob, code,
        (struct address_range){tables + vm_copied_member(vm, header, NMETHOD_POSITIONS, 4),
                               tables + vm_copied_member(vm, header, NMETHOD_POSITIONS_END, 4)});
}

static struct blob *read_blob(struct code_cache *cache, uint64_t address)
{
    const struct vm *vm = cache->vm;
    uint64_t start = find_blob_start(cache, address);
    size_t size = start ? (size_t)vm_member(vm, start, BLOB_SIZE, 4) : 0;
    char name[64];
    if (address - start >= size || size > MOST_BLOB_BYTES ||
        !vm_member(vm, start - vm->facts[HEAP_BLOCK_SIZEOF], HEAP_BLOCK_IS_USED, 1))
        return NULL;
    vm_string(vm, vm_pointer(vm, start, BLOB_NAME), name, sizeof name);
    if (!name[0])
        return NULL;
    void *bytes = arena_alloc(&cache->memory, size);
    if (!target_read(vm->memory, start, bytes, size))
        return NULL;
    struct blob *blob = arena_alloc(&cache->memory, sizeof *blob);
    *blob = (struct blob){.kind = kind_named(name),
                          .start = start,
                          .bytes = cursor_over(bytes, size),
                          .name = arena_strdup(&cache->memory, name)};
    uint64_t words = vm_copied_member(vm, blob->bytes, BLOB_FRAME_WORDS, 4);
    blob->frame_bytes = words <= MOST_FRAME_WORDS ? (uint32_t)(words * sizeof(uint64_t)) : 0;
    if (blob_is_method(blob))
        read_nmethod(cache, blob);
    return blob;
}

/* Returns whether it takes the room of a method that ran lately. */
static bool remember(struct code_cache *cache, struct blob *blob)
{
    bool displaces = false;
    VEC_PUSH(&cache->blobs, blob);
    blob->number = (uint32_t)cache->blobs.count;
    uint64_t first = blob->start >> cache->segment_shift;
    uint64_t last = (blob->start + blob->bytes.left - 1) >> cache->segment_shift;
    for (uint64_t segment = first; segment <= last; segment++) {
        uint32_t number = map_get(&cache->blob_of_segment, segment, 0);
        const struct blob *old = number ? cache->blobs.items[number - 1] : NULL;
        displaces |=
            old && blob_is_method(old) &&
            blob->checked_at < runtime_trusts_until(old->first_seen, old->checked_at) + LATELY;
        map_put(&cache->blob_of_segment, segment, 0, blob->number);
    }
    return displaces;
}

/*
 * A freed block keeps its header while another takes its tail, so the heap's own mark is needed
 * too. Nothing changes in a process that has exited.
 */
bool code_cache_still_has(const struct code_cache *cache, const struct blob *blob)
{
    const struct vm *vm = cache->vm;
    uint8_t bytes[HEADER_BYTES] = {0};
    uint64_t before = vm->facts[HEAP_BLOCK_SIZEOF];
    struct cursor header = cursor_over(bytes, (size_t)MIN(sizeof bytes, before + blob->bytes.left));
    if (!target_read(vm->memory, blob->start - before, bytes, header.left))
        return true;
    bool is_used = vm_copied_member(vm, header, HEAP_BLOCK_IS_USED, 1) != 0;
    cursor_take(&header, before);
    return is_used &&
           vm_copied_member(vm, header, BLOB_NAME, 8) ==
               vm_copied_member(vm, blob->bytes, BLOB_NAME, 8) &&
           vm_copied_member(vm, header, BLOB_SIZE, 4) == blob->bytes.left &&
           (!blob_is_method(blob) ||
            vm_copied_member(vm, header, NMETHOD_ID, 4) == blob->compile_id);
}

static struct blob *find_anew(struct code_cache *cache, uint64_t address, struct blob *old)
{
    uint64_t now = clock_now();
    if (old && code_cache_still_has(cache, old)) {
        old->checked_at = now;
        return old;
    }
    struct blob *blob = read_blob(cache, address);
    if (!blob)
        return NULL;
    vm_poll_unloads(cache->vm);
    blob->first_seen = blob->checked_at = now;
    if (remember(cache, blob))
        blob->known_from = now;
    else if (blob_is_method(blob))
        blob->known_from = cache->vm->unloaded_by;
    return blob;
}

/* Another method would hardly have a call at the very same place, unless it is a reloaded twin. */
static bool is_trusted(const struct code_cache *cache, const struct blob *blob, uint64_t address,
                       uint64_t time)
{
    if (time <= blob->checked_at)
        return true;
    const struct code_position *call = blob_position_from(blob, address);
    return call && call->pc - address <= 1 && cache->vm->unloaded_by <= blob->checked_at &&
           time <= runtime_trusts_until(blob->first_seen, blob->checked_at);
}

const struct blob *code_cache_find(struct code_cache *cache, uint64_t address, uint64_t time)
{
    /* A return address is looked up to check it, and at once its call, to step from that. */
    struct blob *blob = cache->last.blob;
    if (!blob || time != cache->last.time || address + 1 != cache->last.address) {
        uint32_t number = map_get(&cache->blob_of_segment, address >> cache->segment_shift, 0);
        blob = number ? cache->blobs.items[number - 1] : NULL;
        if (!blob || !is_trusted(cache, blob, address, time))
            blob = find_anew(cache, address, blob);
    }
    cache->last = (struct found_blob){blob, address, time};
    return blob && time >= blob->known_from && address - blob->start < blob->bytes.left ? blob
                                                                                        : NULL;
}

struct cursor blob_code_at(const struct blob *blob, uint64_t address)
{
    struct cursor code = blob->bytes;
    cursor_take(&code, address - blob->start);
    return code;
}

const struct code_position *blob_position_from(const struct blob *blob, uint64_t pc)
{
    size_t index = VEC_BISECT(&blob->positions, pc, pc - 1);
    return index < blob->positions.count ? &blob->positions.items[index] : NULL;
}

size_t code_cache_bytes(const struct code_cache *cache)
{
    return cache->memory.bytes + map_bytes(&cache->blob_of_segment);
}

void code_cache_clear(struct code_cache *cache)
{
    map_free(&cache->blob_of_segment);
    cache->last.blob = NULL;
    VEC_FREE(&cache->blobs);
    arena_free(&cache->memory);
}

void code_cache_free(struct code_cache *cache)
{
    code_cache_clear(cache);
    VEC_FREE(&cache->method_entries);
}
