#include "binary/symbolize/module_store.h"

#include <sys/resource.h>

enum {
    FEWEST_HOLDERS = 16,
    MOST_HOLDERS = 1024,
    /* A holder has three descriptors, there are two symbolizers, and sampling needs most. */
    DESCRIPTORS_PER_HOLDER = 24,
    /* Tables in use stay whatever their size, or two large ones would keep evicting each other. */
    RECENT_USES = 10000,
};

static const uint64_t TABLE_BUDGET = 48 * MIB;

void module_store_add(struct module_store *store, const struct module_record *record)
{
    if (map_get(&store->places, record->id, 0) != 0) {
        record_close_descriptors(&(struct record){.kind = RECORD_MODULE, .module = *record});
        return;
    }
    struct known_module *module = xcalloc(1, sizeof *module);
    module->record = *record;
    module->record.path = xstrdup(record->path ? record->path : "");
    module->last_used = ++store->uses;
    VEC_PUSH(&store->modules, module);
    map_put(&store->places, record->id, 0, (uint32_t)store->modules.count);
    if (record->file > 0 || record->root > 0)
        module_store_hold(store, module);
}

struct known_module *module_store_use(struct module_store *store, module_id id)
{
    uint32_t place = map_get(&store->places, id, 0);
    if (place == 0)
        return NULL;
    struct known_module *module = store->modules.items[place - 1];
    module->last_used = ++store->uses;
    return module;
}

struct elf_file *module_store_open(const struct known_module *module, struct module_search *search)
{
    struct elf_file *file = module_file_open(&module->record, search);
    if (file && module->record.build_id.size == 0 && module->record.stamp != 0 &&
        module->record.stamp != file->stamp) {
        search->saw_other_build = true;
        elf_file_close(file);
        return NULL;
    }
    return file;
}

static void drop_code(struct known_module *module)
{
    code_file_free(module->code);
    module->code = NULL;
}

void module_store_release(struct module_store *store, struct known_module *module)
{
    drop_code(module);
    jit_names_free(module->jit);
    module->jit = NULL;
    record_close_descriptors(&(struct record){.kind = RECORD_MODULE, .module = module->record});
    module->record.file = module->record.root = 0;
    VEC_REMOVE(&store->holders, module);
}

static size_t most_holders(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return MAX(FEWEST_HOLDERS, MIN(limit.rlim_cur / DESCRIPTORS_PER_HOLDER, MOST_HOLDERS));
}

/* A running JIT goes last, since only its state can rename earlier samples. */
static bool is_more_dispensable(const struct known_module *first, const struct known_module *second)
{
    if ((first->jit != NULL) != (second->jit != NULL))
        return second->jit != NULL;
    return first->last_used < second->last_used;
}

static struct known_module *most_dispensable(const struct module_store *store,
                                             const struct known_module *spared, bool with_code)
{
    struct known_module *choice = NULL;
    VEC_EACH (holder, &store->holders)
        if (*holder != spared && (!with_code || (*holder)->code) &&
            (!choice || is_more_dispensable(*holder, choice)))
            choice = *holder;
    return choice;
}

static void keep_within_budget(struct module_store *store, const struct known_module *spared)
{
    size_t bytes = 0;
    VEC_EACH (holder, &store->holders)
        bytes += (*holder)->code ? code_file_bytes((*holder)->code) : 0;
    while (bytes > TABLE_BUDGET) {
        struct known_module *idle = most_dispensable(store, spared, true);
        if (!idle || store->uses - idle->last_used < RECENT_USES)
            return;
        bytes -= code_file_bytes(idle->code);
        drop_code(idle);
    }
}

void module_store_hold(struct module_store *store, struct known_module *module)
{
    bool is_listed = false;
    VEC_EACH (holder, &store->holders)
        is_listed |= *holder == module;
    if (!is_listed)
        VEC_PUSH(&store->holders, module);
    struct known_module *idle =
        store->holders.count > most_holders() ? most_dispensable(store, module, false) : NULL;
    if (idle)
        module_store_release(store, idle);
    keep_within_budget(store, module);
}

void module_store_free(struct module_store *store)
{
    VEC_EACH (module, &store->modules) {
        module_store_release(store, *module);
        VEC_FREE(&(*module)->postponed);
        free((char *)(*module)->record.path);
        free(*module);
    }
    VEC_FREE(&store->modules);
    VEC_FREE(&store->holders);
    map_free(&store->places);
}
