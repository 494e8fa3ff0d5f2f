#include "runtime/hotspot/methods.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    MOST_SYMBOL_BYTES = 1024,
    MOST_LINE_TABLE_BYTES = 32 * 1024,
    BODY_HAS_LINES = 1,
    LONG_LINE_ENTRY = 0xff,
};

/* Redefining a class frees methods too, and no counter tells of it. */
static const uint64_t LONGEST_TRUST = SECOND;

struct reading {
    char name[2 * MOST_SYMBOL_BYTES];
    char source[2 * MOST_SYMBOL_BYTES];
    bool has_source;
    uint64_t code;
    uint32_t code_size;
    size_t most_line_bytes;
};

static bool read_symbol(const struct vm *vm, uint64_t symbol, char out[MOST_SYMBOL_BYTES])
{
    size_t length = symbol ? (size_t)vm_member(vm, symbol, SYMBOL_LENGTH, 2) : 0;
    length = MIN(length, MOST_SYMBOL_BYTES - 1);
    out[length] = '\0';
    return length > 0 && target_read(vm->memory, symbol + vm->facts[SYMBOL_TEXT], out, length) &&
           strlen(out) == length;
}

static bool read_constant(const struct vm *vm, uint64_t pool, uint64_t index,
                          char out[MOST_SYMBOL_BYTES])
{
    uint64_t slot = pool + vm->facts[POOL_SIZEOF] + index * sizeof(uint64_t);
    return index != 0 && read_symbol(vm, target_word(vm->memory, slot), out);
}

/* The class of a lambda ends in its own address, which would differ from run to run. */
static void compose_names(struct reading *reading, char *holder, const char *name, const char *file)
{
    char *address = strstr(holder, "+0x");
    if (address)
        *address = '\0';
    int package_length = (int)(text_base_name(holder) - holder);
    if (file)
        snprintf(reading->source, sizeof reading->source, "%.*s%s", package_length, holder,
                 text_base_name(file));
    for (char *slash = holder; (slash = strchr(slash, '/'));)
        *slash = '.';
    if (!file)
        snprintf(reading->source, sizeof reading->source, "%s", holder);
    snprintf(reading->name, sizeof reading->name, "%s.%s", holder, name);
    reading->has_source = file != NULL;
}

static bool read_method(const struct vm *vm, uint64_t address, struct reading *reading)
{
    uint8_t bytes[128];
    char holder[MOST_SYMBOL_BYTES], name[MOST_SYMBOL_BYTES], file[MOST_SYMBOL_BYTES];
    uint64_t body_address = vm_pointer(vm, address, METHOD_BODY);
    uint64_t header = vm->facts[BODY_SIZEOF];
    if (!body_address || header > sizeof bytes ||
        !target_read(vm->memory, body_address, bytes, (size_t)header))
        return false;
    struct cursor body = cursor_over(bytes, (size_t)header);
    uint64_t pool = vm_copied_member(vm, body, BODY_POOL, 8);
    uint64_t class = vm_pointer(vm, pool, POOL_CLASS);
    uint64_t size = vm_copied_member(vm, body, BODY_WORDS, 4) * sizeof(uint64_t);
    reading->code = body_address + header;
    reading->code_size = (uint32_t)vm_copied_member(vm, body, BODY_CODE_SIZE, 2);
    if (!class || size < header + reading->code_size ||
        !read_symbol(vm, vm_pointer(vm, class, CLASS_NAME), holder) ||
        !read_constant(vm, pool, vm_copied_member(vm, body, BODY_NAME, 2), name))
        return false;
    bool has_lines = vm_copied_member(vm, body, BODY_FLAGS, 2) & BODY_HAS_LINES;
    reading->most_line_bytes =
        has_lines ? (size_t)MIN(size - header - reading->code_size, MOST_LINE_TABLE_BYTES) : 0;
    uint64_t source = vm_member(vm, pool, POOL_SOURCE, 2) | vm_member(vm, class, CLASS_SOURCE, 2);
    compose_names(reading, holder, name, read_constant(vm, pool, source, file) ? file : NULL);
    return true;
}

static struct java_method *add_method(struct java_methods *methods, const struct reading *reading)
{
    struct target_memory *memory = methods->vm->memory;
    struct java_method *method = arena_alloc(&methods->memory, sizeof *method);
    void *lines = arena_alloc(&methods->memory, reading->most_line_bytes + 1);
    size_t line_bytes =
        memory->read(memory, reading->code + reading->code_size, lines, reading->most_line_bytes);
    *method = (struct java_method){.name = arena_strdup(&methods->memory, reading->name),
                                   .source = arena_strdup(&methods->memory, reading->source),
                                   .has_source = reading->has_source,
                                   .code = reading->code,
                                   .code_size = reading->code_size,
                                   .lines = cursor_over(lines, line_bytes),
                                   .number = ++methods->count};
    return method;
}

/* A freed Method stays legible, so only a sample shows that one has outlived an unloading. */
static bool needs_check(const struct vm *vm, const struct java_method *method, uint64_t time)
{
    return time > method->checked_at && (!vm->unload_counter || vm->unloaded_by > method->ran_at ||
                                         time - method->checked_at > LONGEST_TRUST);
}

static struct java_method *read_anew(struct java_methods *methods, uint64_t address,
                                     struct java_method *old, uint64_t time)
{
    struct vm *vm = methods->vm;
    struct reading reading;
    uint64_t now = clock_now();
    if (!read_method(vm, address, &reading)) {
        bool has_exited = vm_member(vm, 0, VM_VERSION, 4) == 0;
        return has_exited && old && vm->unloaded_by <= old->ran_at ? old : NULL;
    }
    struct java_method *method = old;
    if (!old || old->code != reading.code || old->code_size != reading.code_size ||
        !text_equal(old->name, reading.name)) {
        method = add_method(methods, &reading);
        vm_poll_unloads(vm);
        method->known_from = old ? now : vm->unloaded_by;
        registry_put(&methods->by_address, address, method);
    }
    method->checked_at = now;
    method->ran_at = time;
    return method;
}

const struct java_method *methods_find(struct java_methods *methods, uint64_t address,
                                       uint64_t time)
{
    if (address == 0 || address % sizeof(uint64_t) != 0)
        return NULL;
    struct java_method *method = registry_get(&methods->by_address, address);
    if (!method || needs_check(methods->vm, method, time))
        method = read_anew(methods, address, method, time);
    return method && time >= method->known_from ? method : NULL;
}

static uint32_t next_difference(const struct vm *vm, struct cursor *stream)
{
    uint32_t folded = vm_next_packed(vm, stream);
    return (folded >> 1) ^ (0 - (folded & 1));
}

/* The table holds differences of bytecode and line, and need not be in order. */
static uint32_t line_at(const struct vm *vm, struct cursor table, uint32_t bytecode)
{
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    for (uint8_t entry; (entry = cursor_u8(&table)) != 0;) {
        start += entry == LONG_LINE_ENTRY ? next_difference(vm, &table) : (uint32_t)entry >> 3;
        line += entry == LONG_LINE_ENTRY ? next_difference(vm, &table) : entry & 7U;
        if (start == bytecode)
            return line;
        if (start < bytecode && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line;
}

struct code_place methods_place(struct java_methods *methods, const struct java_method *method,
                                uint32_t bytecode)
{
    size_t index = map_index(&methods->place_of, method->number, bytecode, methods->places.count);
    if (index == methods->places.count) {
        struct script_site site = {
            method->name, method->source, method->has_source ? method->source : NULL,
            bytecode < method->code_size ? line_at(methods->vm, method->lines, bytecode) : 0};
        VEC_PUSH(&methods->places, script_place(methods->vm->names, &site));
    }
    return methods->places.items[index];
}

size_t methods_bytes(const struct java_methods *methods)
{
    return methods->memory.bytes + 2 * map_bytes(&methods->place_of);
}

void methods_clear(struct java_methods *methods)
{
    registry_free(&methods->by_address);
    arena_free(&methods->memory);
    map_free(&methods->place_of);
    VEC_FREE(&methods->places);
}
