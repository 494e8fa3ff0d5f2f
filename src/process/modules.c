#include "process/modules.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/dwarf/debug_file.h"
#include "binary/elf/module_file.h"
#include "process/live_file.h"

#include <errno.h>
#include <inttypes.h>

enum {
    MOST_IDLE_FILES = 96
};

enum label_kind {
    LABEL_FILE,
    LABEL_FUNCTION,
};

void modules_set_build_id(struct modules *modules, const char *path, struct build_id id)
{
    uint32_t index = intern_add(&modules->id_paths, path, strlen(path));
    VEC_EXTEND(&modules->ids, index);
    modules->ids.items[index - 1] = id;
}

struct build_id modules_build_id(const struct modules *modules, const char *path)
{
    uint32_t index = intern_find(&modules->id_paths, path, strlen(path));
    return index ? modules->ids.items[index - 1] : (struct build_id){0};
}

static uint64_t key_of(const struct memory_mapping *mapping, bool is_vdso)
{
    uint64_t key = hash_bytes(mapping->path, strlen(mapping->path));
    key = hash_pair(key, hash_bytes(mapping->build_id.bytes, mapping->build_id.size));
    return hash_pair(hash_pair(key, mapping->device),
                     is_vdso ? vdso_is_32_bit(mapping) : mapping->inode);
}

struct module *module_new(struct module_record record, struct root *root)
{
    struct module *module = xmalloc(sizeof *module);
    *module = (struct module){.record = record, .root = root_hold(root), .users = 1};
    return module;
}

static void destroy(struct modules *modules, struct module *module)
{
    registry_remove(&modules->by_key, module->key, module);
    exit_finder_free(module->exits);
    VEC_EACH (table, &module->symbol_tables) {
        symbol_table_free(*table);
        free(*table);
    }
    VEC_FREE(&module->symbol_tables);
    arena_free(&module->made_names);
    loaded_file_free(module->file);
    root_release(module->root);
    free((char *)module->record.path);
    free(module->function);
    free(module);
}

void modules_release(struct modules *modules, struct module *module)
{
    if (!module || --module->users > 0)
        return;
    if (registry_get(&modules->by_key, module->key) != module) {
        destroy(modules, module);
        return;
    }
    VEC_PUSH(&modules->idle, module);
    if (modules->idle.count > MOST_IDLE_FILES) {
        struct module *oldest = modules->idle.items[0];
        VEC_REMOVE(&modules->idle, oldest);
        destroy(modules, oldest);
    }
}

static struct elf_file *find_debug_file(void *context)
{
    const struct module *module = context;
    struct debug_search search = {
        .path = module->record.path, .root = root_descriptor(module->root), .symfs = module->symfs};
    return debug_file_find(&search, module->file->elf);
}

void module_adopt_file(struct module *module, struct elf_file *elf)
{
    module->was_sought = true;
    if (!elf) {
        module->record.flags |= MODULE_USES_OFFSETS;
        return;
    }
    module->file = loaded_file_new(elf);
    if (module->file->cfi)
        cfi_use_debug_file(module->file->cfi, find_debug_file, module);
    module->record.stamp = elf->stamp;
    module->record.build_id = elf->build_id;
    if (module->record.kind == MODULE_FILE) {
        char *path = module_file_path(module->record.path);
        free((char *)module->record.path);
        module->record.path = path;
    }
}

void modules_explain_shortage(struct modules *modules)
{
    if (modules->emitter && (errno == EMFILE || errno == ENFILE))
        emit_notice(modules->emitter, NOTICE_WARNING, "no-descriptors",
                    "too many open files, so some code has no names and no callers; raise "
                    "`ulimit -n`");
}

struct loaded_file *modules_file(struct modules *modules, struct module *module)
{
    if (!module->was_sought)
        modules->system->open_needed(modules, module);
    return module->file;
}

/* Takes over `file`, which may be NULL. */
static void add_symbols_of(struct symbol_table *table, struct elf_file *file)
{
    if (file)
        symbol_table_load(table, file, SYMBOL_FUNCTION | SYMBOL_INDIRECT | SYMBOL_DATA);
    elf_file_close(file);
}

const struct symbol_table *module_some_symbols(struct module *module, symbol_filter *filter)
{
    VEC_EACH (known, &module->symbol_tables)
        if (!(*known)->filter || (*known)->filter == filter)
            return *known;
    struct symbol_table *table = xmalloc(sizeof *table);
    *table = (struct symbol_table){filter};
    VEC_PUSH(&module->symbol_tables, table);
    symbol_table_load(table, module->file->elf,
                      filter ? SYMBOL_FUNCTION | SYMBOL_DATA : SYMBOL_CODE | SYMBOL_DATA);
    if (!table->is_complete)
        add_symbols_of(table, find_debug_file(module));
    if (!table->is_complete)
        add_symbols_of(table, debug_file_embedded(module->file->elf));
    return table;
}

const struct symbol_table *module_symbols(struct module *module)
{
    return module_some_symbols(module, NULL);
}

struct exit_finder *module_exits(struct module *module)
{
    if (!module->exits)
        module->exits = exit_finder_new(module->file->elf, module_symbols(module));
    return module->exits;
}

static struct module *reuse(struct modules *modules, uint64_t key)
{
    struct module *module = registry_get(&modules->by_key, key);
    if (!module)
        return NULL;
    if (module->users++ == 0)
        VEC_REMOVE(&modules->idle, module);
    if (!modules->system->is_outdated || !modules->system->is_outdated(module))
        return module;
    registry_remove(&modules->by_key, key, module);
    modules_release(modules, module);
    return NULL;
}

struct module *modules_acquire(struct modules *modules, const struct memory_mapping *mapping,
                               uint32_t tid, struct root *root)
{
    bool is_vdso = text_equal(mapping->path, "[vdso]");
    uint64_t key = key_of(mapping, is_vdso);
    struct module *module = reuse(modules, key);
    if (module)
        return module;
    struct module_record record = {.kind = is_vdso ? MODULE_VDSO : MODULE_FILE,
                                   .path = xstrdup(mapping->path),
                                   .build_id = mapping->build_id};
    if (record.build_id.size == 0)
        record.build_id = modules_build_id(
            modules, is_vdso && vdso_is_32_bit(mapping) ? "[vdso32]" : mapping->path);
    module = module_new(record, root);
    module->origin = *mapping;
    module->origin.path = NULL;
    module->key = key;
    module->symfs = modules->symfs;
    if (modules->system->open_mapped)
        modules->system->open_mapped(modules, module, mapping, tid);
    registry_put(&modules->by_key, key, module);
    return module;
}

void modules_emit(struct modules *modules, struct module *module)
{
    struct module_record record = module->record;
    if (module->file && module->file->elf->descriptor >= 0) {
        record.file = record_copy_descriptor(module->file->elf->descriptor);
        if (record.file == 0)
            modules_explain_shortage(modules);
    }
    record.root = record_copy_descriptor(root_descriptor(module->root));
    module->record.id = emit_module(modules->emitter, record);
    char *path = module_file_path(record.path);
    if (module->is_nameless && path[0] == '/')
        emit_notice(modules->emitter, NOTICE_WARNING, "unverified-file", "%s %s",
                    text_base_name(path), modules->system->nameless_advice);
    if (module->is_from_memory)
        emit_notice(modules->emitter, NOTICE_WARNING, "file-from-memory",
                    "%s is deleted, replaced or unreadable, so only its exported functions have "
                    "names unless it has a debug file; run as root, or restart the process",
                    text_base_name(path));
    const char *label = module->is_nameless ? text_base_name(path) : module->function;
    if (label)
        map_put(&modules->label_of, module->record.id,
                module->function ? LABEL_FUNCTION : LABEL_FILE,
                intern_add(&modules->labels, label, strlen(label)));
    free(path);
}

location_id modules_location(struct modules *modules, module_id module, uint64_t address)
{
    uint32_t file = map_get(&modules->label_of, module, LABEL_FILE);
    uint32_t function = map_get(&modules->label_of, module, LABEL_FUNCTION);
    if (module && !file && !function)
        return emit_address(modules->emitter, module, address);
    char name[320] = "[unknown]";
    struct frame frame = {.name = name, .flags = FRAME_UNNAMED};
    const char *label = file ? intern_text(&modules->labels, file) : NULL;
    /* A page of the kernel's, such as "[uprobes]", has no functions to tell apart. */
    if (label && label[0] == '[')
        frame.name = label;
    else if (label)
        snprintf(name, sizeof name, "%.255s+0x%" PRIx64, label, address);
    if (function)
        frame =
            (struct frame){.name = intern_text(&modules->labels, function), .flags = FRAME_KERNEL};
    return emit_named(modules->emitter, module, address, (struct frame_list){&frame, 1});
}

void modules_free(struct modules *modules)
{
    VEC_EACH (idle, &modules->idle)
        destroy(modules, *idle);
    VEC_FREE(&modules->idle);
    registry_free(&modules->by_key);
    intern_free(&modules->id_paths);
    VEC_FREE(&modules->ids);
    intern_free(&modules->labels);
    map_free(&modules->label_of);
}
