#include "process/jit_code.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    MOST_ANCESTORS = 8
};

struct jit_heritage jit_heritage_hold(struct jit_heritage heritage)
{
    if (heritage.code)
        heritage.code->users++;
    return heritage;
}

struct jit_code *jit_code_new(struct module *module, struct jitdump *dump,
                              struct jit_heritage heritage)
{
    /* A process that forks and exits for ever would keep all its ancestors. */
    unsigned ancestors = 0;
    for (const struct jit_code *code = heritage.code; code; code = code->heritage.code)
        ancestors++;
    if (heritage.code && ancestors > MOST_ANCESTORS)
        heritage = heritage.code->heritage;
    struct jit_code *code = xmalloc(sizeof *code);
    *code = (struct jit_code){module, dump, .heritage = jit_heritage_hold(heritage), .users = 1};
    return code;
}

void jit_code_release(struct modules *modules, struct jit_code *code)
{
    while (code && --code->users == 0) {
        struct jit_code *parent = code->heritage.code;
        modules_release(modules, code->module);
        jitdump_close(code->dump);
        perf_map_free(&code->map);
        free(code);
        code = parent;
    }
}

static void follow_map(const struct modules *modules, struct jit_code *code, uint64_t time)
{
    /* The times of a file from another boot may all lie in our future. */
    if (code->map_read_at != 0 && (time <= code->map_read_at || time > clock_now()))
        return;
    code->map_read_at = clock_now();
    struct module_record record = code->module->record;
    record.root = MAX(root_descriptor(code->module->root), 0);
    perf_map_update(&code->map, &record, modules->symfs, false);
}

/* Sets the key of the code at an address, and returns whether that has a name yet. */
static bool find_key(const struct modules *modules, struct jit_code *code, uint64_t address,
                     uint64_t time, uint64_t *key)
{
    if (code->dump)
        return jitdump_key(code->dump, address, time, key);
    follow_map(modules, code, time);
    return perf_map_key(&code->map, address, time, key);
}

/* The process, or the nearest ancestor, that has named an address; NULL if none has. */
static struct jit_code *find_owner(const struct modules *modules, struct jit_code *code,
                                   uint64_t address, uint64_t time, uint64_t *key)
{
    while (code && !find_key(modules, code, address, time, key)) {
        time = code->heritage.forked_at;
        code = code->heritage.code;
    }
    return code;
}

bool jit_code_is_named(struct modules *modules, struct jit_code *code, uint64_t address,
                       uint64_t time)
{
    return find_owner(modules, code, address, time, &(uint64_t){0}) != NULL;
}

static void send_stand_in(struct emitter *emitter, const struct module *module,
                          uint64_t region_start, uint64_t key)
{
    char *name = xasprintf("%.255s+0x%" PRIx64, text_base_name(module->record.path), region_start);
    struct frame frame = {.name = name, .flags = FRAME_JIT | FRAME_UNNAMED};
    struct names_record names = {module->record.id, key, NAME_STAND_IN, {&frame, 1}};
    emit_record(emitter, &(struct record){.kind = RECORD_NAMES, .names = names});
    free(name);
}

struct code_place jit_code_place(struct modules *modules, struct jit_code *code,
                                 uint64_t region_start, uint64_t address, uint64_t time)
{
    uint64_t key = address;
    struct jit_code *owner = find_owner(modules, code, address, time, &key);
    struct module *module = (owner ? owner : code)->module;
    struct code_place place = {key, modules_id(modules, module)};
    if (!owner && map_get(&modules->emitter->addresses, key, place.module) == 0)
        send_stand_in(modules->emitter, module, region_start, key);
    return place;
}
