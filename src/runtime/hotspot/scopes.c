#include "runtime/hotspot/scopes.h"

enum {
    MOST_STUBS = 4096
};

/* A node of libjvm's list of the routines in its blobs of stubs. */
struct stub_description {
    uint64_t next;
    uint64_t group;
    uint64_t name;
    struct address_range code;
};

static bool read_stub(struct java_scopes *scopes, const struct java_frame *frame)
{
    const struct vm *vm = scopes->cache->vm;
    char name[64] = "";
    struct stub_description stub = {0};
    if (strstr(frame->blob->name, "Stub") || strstr(frame->blob->name, "stubs"))
        stub.next = target_word(vm->memory, vm->exports[EXPORT_STUB_LIST]);
    for (size_t i = 0; i < MOST_STUBS && !name[0] && stub.next &&
                       target_read(vm->memory, stub.next, &stub, sizeof stub);
         i++)
        if (range_has(stub.code, frame->pc - !frame->was_interrupted))
            vm_string(vm, stub.name, name, sizeof name);
    struct script_site site = {name[0] ? name : frame->blob->name, JAVA_STUB_MODULE};
    VEC_PUSH(&scopes->places, script_place(vm->names, &site));
    return true;
}

static bool add_method(struct java_scopes *scopes, uint64_t address, uint32_t bytecode,
                       uint64_t time)
{
    const struct java_method *method = methods_find(scopes->methods, address, time);
    if (method)
        VEC_PUSH(&scopes->places, methods_place(scopes->methods, method, bytecode));
    return method != NULL;
}

/* Each scope has the offset of the one that it is inlined into, its method and its bytecode. */
static bool read_scopes(struct java_scopes *scopes, const struct blob *blob, uint32_t scope,
                        uint64_t time)
{
    const struct vm *vm = scopes->cache->vm;
    uint64_t method = 0;
    for (size_t depth = 0; scope != 0 && depth < LIMIT_INLINE_DEPTH; depth++) {
        uint8_t bytes[15];
        struct cursor stream = cursor_over(
            bytes, vm->memory->read(vm->memory, blob->scopes + scope, bytes, sizeof bytes));
        scope = vm_next_packed(vm, &stream);
        uint64_t index = (uint64_t)vm_next_packed(vm, &stream) - 1;
        uint32_t bytecode = vm_next_packed(vm, &stream) - 1;
        method = target_word(vm->memory, blob->metadata + index * sizeof method);
        if (stream.failed || !add_method(scopes, method, bytecode, time))
            return false;
    }
    return scope == 0 && method == blob->method && code_cache_still_has(scopes->cache, blob);
}

/*
 * The compilers record calls, and only on request the code between them. The nearest record to an
 * instruction is then no guide to what was inlined there.
 */
static uint32_t scope_of(const struct vm *vm, const struct java_frame *frame)
{
    const struct code_position *position =
        blob_position_from(frame->blob, frame->pc + frame->was_interrupted);
    return position && (vm->maps_every_instruction || position->pc == frame->pc) ? position->scope
                                                                                 : 0;
}

static const struct place_run *run_of(struct java_scopes *scopes, const struct java_frame *frame,
                                      uint32_t scope, uint64_t time)
{
    const struct blob *blob = frame->blob;
    uint64_t key = frame->kind == JAVA_STUB ? frame->pc : scope;
    uint32_t number = map_get(&scopes->run_of, key, blob->number);
    if (number != 0)
        return &scopes->runs.items[number - 1];
    size_t first = scopes->places.count;
    bool is_certain = frame->kind == JAVA_STUB ? read_stub(scopes, frame)
                      : scope != 0             ? read_scopes(scopes, blob, scope, time)
                                   : add_method(scopes, blob->method, NO_BYTECODE, time);
    if (!is_certain) {
        scopes->places.count = first;
        return NULL;
    }
    VEC_PUSH(&scopes->runs,
             (struct place_run){(uint32_t)first, (uint32_t)(scopes->places.count - first)});
    map_put(&scopes->run_of, key, blob->number, (uint32_t)scopes->runs.count);
    return &VEC_LAST(&scopes->runs);
}

bool scopes_add(struct java_scopes *scopes, const struct java_frame *frame,
                struct runtime_sample *sample)
{
    uint32_t scope = scope_of(scopes->cache->vm, frame);
    const struct place_run *run = run_of(scopes, frame, scope, sample->time);
    for (uint32_t i = 0; run && i < run->count; i++)
        runtime_add(sample, scopes->places.items[run->first + i]);
    return run != NULL;
}

size_t scopes_bytes(const struct java_scopes *scopes)
{
    return map_bytes(&scopes->run_of) + scopes->places.capacity * sizeof *scopes->places.items;
}

void scopes_clear(struct java_scopes *scopes)
{
    map_free(&scopes->run_of);
    VEC_FREE(&scopes->runs);
    VEC_FREE(&scopes->places);
}
