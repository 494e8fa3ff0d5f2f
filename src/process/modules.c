#include "process/modules.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/module_file.h"
#include "process/live_file.h"
#include "process/memory_image.h"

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

static uint64_t key_of(const struct perf_mapping *mapping, bool is_vdso)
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

static void adopt_file(struct module *module, struct elf_file *elf)
{
    module->was_sought = true;
    if (!elf) {
        module->record.flags |= MODULE_USES_OFFSETS;
        return;
    }
    module->file = loaded_file_new(elf);
    module->record.stamp = elf->stamp;
    module->record.build_id = elf->build_id;
    if (module->record.kind == MODULE_FILE) {
        char *path = module_file_path(module->record.path);
        free((char *)module->record.path);
        module->record.path = path;
    }
}

/* Runtimes map many files that are not ELF, and looking for each in memory would be slow. */
static bool is_out_of_reach(const struct module *module)
{
    const char *path = module->record.path;
    if (path[0] != '/' || text_starts_with(path, "/memfd:"))
        return false;
    int descriptor = file_open_regular(root_descriptor(module->root), path);
    bool is_missing = descriptor < 0;
    file_close(&descriptor);
    return is_missing;
}

/* Call it when a descriptor could not be had. Later warnings would blame the file. */
static void explain_shortage(struct modules *modules)
{
    if (errno == EMFILE || errno == ENFILE)
        emit_notice(modules->emitter, NOTICE_WARNING, "no-descriptors",
                    "too many open files, so some code has no names and no callers; raise "
                    "`ulimit -n`");
}

static void open_live(struct modules *modules, struct module *module,
                      const struct perf_mapping *mapping, uint32_t tid)
{
    errno = 0;
    struct elf_file *elf = module->record.kind == MODULE_VDSO
                               ? live_file_open_vdso(mapping, tid)
                               : live_file_open(mapping, tid, root_descriptor(module->root));
    if (!elf)
        explain_shortage(modules);
    if (!elf && is_out_of_reach(module)) {
        elf = memory_image_open(mapping, tid);
        module->is_from_memory = elf != NULL;
    }
    adopt_file(module, elf);
    module->record.flags |= MODULE_IS_LIVE;
    module->is_nameless = !module->file && mapping->build_id.size == 0;
}

/* Without a build id, only the inode or the host's name says that our file is theirs. */
static bool is_credible(const struct modules *modules, const struct module *module,
                        const struct elf_file *elf)
{
    if (module->record.build_id.size > 0 || modules->symfs)
        return true;
    enum file_likeness likeness = file_likeness_to(elf, &module->origin);
    return likeness == FILE_IS_SAME || (likeness == FILE_MAY_BE_SAME && modules->is_this_host);
}

struct loaded_file *modules_file(struct modules *modules, struct module *module)
{
    if (module->was_sought)
        return module->file;
    struct module_search search = {.symfs = modules->symfs};
    struct elf_file *elf = module_file_open(&module->record, &search);
    if (elf && !is_credible(modules, module, elf)) {
        module->is_nameless = true;
        elf_file_close(elf);
        elf = NULL;
    }
    if (module->record.kind == MODULE_VDSO && module->record.build_id.size == 0 &&
        modules->is_this_kernel && !vdso_is_32_bit(&module->origin))
        elf = elf_file_own_vdso();
    adopt_file(module, elf);
    return module->file;
}

/* A known module, unless its file was out of reach then or has been overwritten since. */
static struct module *reuse(struct modules *modules, uint64_t key)
{
    struct module *module = registry_get(&modules->by_key, key);
    if (!module)
        return NULL;
    if (module->users++ == 0)
        VEC_REMOVE(&modules->idle, module);
    if (!modules->live || (module->file && !elf_file_has_changed(module->file->elf)))
        return module;
    registry_remove(&modules->by_key, key, module);
    modules_release(modules, module);
    return NULL;
}

struct module *modules_acquire(struct modules *modules, const struct perf_mapping *mapping,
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
    if (modules->live)
        open_live(modules, module, mapping, tid);
    registry_put(&modules->by_key, key, module);
    return module;
}

static void explain_nameless(struct modules *modules, const char *path)
{
    if (path[0] != '/')
        return;
    emit_notice(modules->emitter, NOTICE_WARNING, "unverified-file",
                modules->live ? "%s is deleted, replaced or unreadable, so its code has no names; "
                                "run as root, or restart the process"
                              : "%s has no build id in this profile and may be another file here, "
                                "so its code has no names; give its system's files with --symfs",
                text_base_name(path));
}

void modules_emit(struct modules *modules, struct module *module)
{
    struct module_record record = module->record;
    if (module->file && module->file->elf->descriptor >= 0) {
        record.file = record_copy_descriptor(module->file->elf->descriptor);
        if (record.file == 0)
            explain_shortage(modules);
    }
    record.root = record_copy_descriptor(root_descriptor(module->root));
    module->record.id = emit_module(modules->emitter, record);
    char *path = module_file_path(record.path);
    if (module->is_nameless)
        explain_nameless(modules, path);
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
