#include "binary/symbolize/jit_names.h"

#include "base/clock.h"
#include "binary/jit/jit_hint.h"
#include "binary/jit/jitdump.h"
#include "binary/jit/perf_map.h"
#include "binary/symbolize/interpreters.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define TOPIC "jit-names"
/* An address without a name has the files read again, but no more often than this. */
#define REREAD_INTERVAL (20 * MILLISECOND)

enum {
    STAND_IN = 1, /* marks an address without a name; others have their name's hash */
    MOST_ADDRESSES = 1024 * 1024,
};

struct jit_names {
    struct name_sink *out;
    const struct module_record *module;
    const char *symfs;
    struct perf_map map;
    struct jitdump *dump;
    struct map given; /* each address that may yet be renamed, to the mark of its name */
    size_t unnamed;
    size_t named;
    bool has_news; /* the files have grown since `given` was last gone through */
    bool has_complained;
    uint64_t read_at;
};

static void read_files(struct jit_names *names, bool is_final)
{
    names->has_news |= perf_map_update(&names->map, names->module, names->symfs, is_final);
    names->has_news |= names->dump && jitdump_read_on(names->dump);
    names->read_at = clock_now();
}

struct jit_names *jit_names_new(struct name_sink *out, const struct module_record *module,
                                const char *symfs)
{
    struct jit_names *names = xcalloc(1, sizeof *names);
    names->out = out;
    names->module = module;
    names->symfs = symfs;
    if (module->kind == MODULE_JITDUMP)
        names->dump = jitdump_open(module, symfs);
    read_files(names, !(module->flags & MODULE_IS_LIVE));
    return names;
}

void jit_names_free(struct jit_names *names)
{
    if (!names)
        return;
    perf_map_free(&names->map);
    jitdump_close(names->dump);
    map_free(&names->given);
    free(names);
}

static bool describe(struct jit_names *names, uint64_t address, struct frame *frame)
{
    if (names->dump && jitdump_describe(names->dump, address, frame))
        return true;
    if (names->module->kind == MODULE_JITDUMP)
        address = jitdump_address(address);
    *frame = (struct frame){.name = perf_map_find(&names->map, address), .flags = FRAME_JIT};
    return frame->name != NULL;
}

static uint32_t mark_of(const struct frame *frame)
{
    return (uint32_t)hash_bytes(frame->name, strlen(frame->name)) | (STAND_IN << 1);
}

void jit_names_ask(struct jit_names *names, uint64_t address)
{
    struct frame frame;
    bool found = describe(names, address, &frame);
    if (!found && clock_now() - names->read_at > REREAD_INTERVAL) {
        read_files(names, false);
        found = describe(names, address, &frame);
    }
    if (found)
        name_sink_send_frame(names->out, names->module->id, address, frame);
    if (map_get(&names->given, address, 0) != 0 || names->given.count >= MOST_ADDRESSES)
        return;
    map_put(&names->given, address, 0, found ? mark_of(&frame) : STAND_IN);
    names->unnamed += !found;
    names->named += found;
}

static void rename_changed(struct jit_names *names)
{
    for (size_t i = 0; i < names->given.capacity; i++) {
        struct map_entry *entry = &names->given.entries[i];
        struct frame frame;
        /* The next tenant of an address in a map has a key of its own. */
        bool is_settled = entry->value != STAND_IN && !names->dump;
        if (entry->value == 0 || is_settled || !describe(names, entry->key, &frame) ||
            mark_of(&frame) == entry->value)
            continue;
        names->unnamed -= entry->value == STAND_IN;
        names->named += entry->value == STAND_IN;
        entry->value = mark_of(&frame);
        name_sink_send_frame(names->out, names->module->id, entry->key, frame);
    }
    names->has_news = false;
}

static void complain(struct jit_names *names, const char *runtime)
{
    const struct module_record *module = names->module;
    struct buffer text = {0};
    buffer_printf(&text, "the JIT code of process %u has no names; ", module->pid);
    jit_hint_add(&text, runtime, module, names->map.state == PERF_MAP_FOREIGN);
    name_sink_notice(names->out, NOTICE_WARNING, TOPIC, "%s", buffer_text(&text));
    buffer_free(&text);
}

/* A few addresses are always unnamed for a moment, and stray ones for good. */
static void update_notice(struct jit_names *names, const char *runtime, bool is_final)
{
    bool is_buffering = names->dump && !is_final;
    /* Their code has no maps to ask for, and a notice of its own. */
    const char *program = strchr(names->module->path, ':');
    bool is_unread = program && unread_language_of(program + 1);
    bool lacks_names = names->unnamed > names->named / 4 && !is_buffering && !is_unread;
    if (lacks_names && (!names->has_complained || is_final))
        complain(names, runtime);
    else if (!lacks_names && names->has_complained)
        name_sink_withdraw(names->out, TOPIC);
    names->has_complained = lacks_names;
}

bool jit_names_refresh(struct jit_names *names, const char *runtime, bool last)
{
    const struct module_record *module = names->module;
    bool is_gone = (module->flags & MODULE_IS_LIVE) && module->pid > 0 &&
                   kill((pid_t)module->pid, 0) != 0 && errno == ESRCH;
    read_files(names, last || is_gone);
    if (names->has_news)
        rename_changed(names);
    update_notice(names, runtime, last || is_gone);
    return !last && !is_gone;
}
