#include "binary/symbolize/kernel_names.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/dwarf/debug_file.h"
#include "binary/elf/build_id.h"
#include "binary/elf/demangle.h"
#include "binary/elf/module_file.h"
#include "binary/symbolize/kallsyms.h"

#define TOPIC "kernel-names"
#define LONGEST_REREAD_PAUSE (16 * SECOND)

/* An address outside the kernel proper, where code may have been loaded since the list was read. */
struct doubt {
    module_id module;
    uint64_t address;
    uint64_t symbol_start; /* of the name that it was given, or 0 */
};

struct kernel_names {
    struct name_sink *out;
    struct kallsyms symbols;
    uint64_t slide;      /* from the list's addresses to the stream's */
    bool covers_modules; /* the list is of the very boot that was profiled */
    bool is_live;
    uint64_t read_at;
    uint64_t reread_after; /* doubles, since a reading costs tens of milliseconds */
    VEC(struct doubt) doubts;
    struct buffer name;
};

static bool read_saved(struct kallsyms *symbols, int descriptor)
{
    kallsyms_free(symbols);
    return kallsyms_read(symbols, descriptor) == KALLSYMS_READ;
}

static bool read_image(struct kallsyms *symbols, const struct module_record *module,
                       const char *symfs)
{
    struct module_record image = {.path = "/vmlinux", .build_id = module->build_id};
    struct elf_file *file =
        module_file_open(&image, &(struct module_search){.symfs = symfs, .needs_build_id = true});
    if (!file)
        file = debug_file_by_build_id(&(struct debug_search){.symfs = symfs, .root = FILE_OWN_ROOT},
                                      &module->build_id);
    kallsyms_free(symbols);
    bool found = file && kallsyms_from_image(symbols, file);
    elf_file_close(file);
    return found;
}

/* For a stream from a file. The list has to be of the same build, and is moved to its boot. */
static enum kallsyms_result read_matching(struct kernel_names *names,
                                          const struct module_record *module, const char *symfs)
{
    struct kallsyms *symbols = &names->symbols;
    if (module->text_address == 0)
        return KALLSYMS_MISSING;
    struct build_id running = build_id_of_running_kernel();
    enum kallsyms_result result = build_id_equal(&running, &module->build_id)
                                      ? kallsyms_read_running(symbols)
                                      : KALLSYMS_MISSING;
    if (result != KALLSYMS_READ &&
        !read_saved(symbols, module_file_open_cached(symfs, &module->build_id, "kallsyms")) &&
        !(symfs && read_saved(symbols, module_file_open_in_symfs(symfs, "/proc/kallsyms"))) &&
        !read_image(symbols, module, symfs))
        return result;
    names->slide = module->text_address - symbols->text_start;
    names->covers_modules = names->slide == 0;
    return symbols->text_start != 0 ? KALLSYMS_READ : KALLSYMS_MISSING;
}

static void explain(struct kernel_names *names, enum kallsyms_result result)
{
    const char *text = "the profile is from another kernel, so its code shows as [kernel]; put "
                       "its vmlinux, or a copy of its kallsyms as proc/kallsyms, in --symfs DIR";
    if (result == KALLSYMS_HIDDEN || names->is_live)
        text = kallsyms_explain(result);
    name_sink_notice(names->out, NOTICE_WARNING, TOPIC, "%s", text);
}

struct kernel_names *kernel_names_new(struct name_sink *out, const struct module_record *module,
                                      const char *symfs)
{
    struct kernel_names *names = xcalloc(1, sizeof *names);
    names->out = out;
    names->is_live = names->covers_modules = module->flags & MODULE_IS_LIVE;
    sink_flush(out->sink);
    enum kallsyms_result result = names->is_live ? kallsyms_read_running(&names->symbols)
                                                 : read_matching(names, module, symfs);
    if (result != KALLSYMS_READ) {
        explain(names, result);
        kallsyms_free(&names->symbols);
        names->is_live = false;
    }
    names->read_at = clock_now();
    names->reread_after = SECOND;
    return names;
}

void kernel_names_free(struct kernel_names *names)
{
    if (!names)
        return;
    kallsyms_free(&names->symbols);
    VEC_FREE(&names->doubts);
    buffer_free(&names->name);
    free(names);
}

static void send(struct kernel_names *names, module_id module, uint64_t address,
                 const struct symbol *symbol)
{
    struct frame frame = {.name = KERNEL_STAND_IN, .flags = FRAME_KERNEL | FRAME_UNNAMED};
    if (symbol) {
        /* Suffixes such as ".isra.0" stay, because the kernel's own tools know them so. */
        names->name.size = 0;
        demangle(&names->name, symbol->name);
        frame = (struct frame){.name = buffer_text(&names->name), .flags = FRAME_KERNEL};
    }
    name_sink_send_frame(names->out, module, address, frame);
}

void kernel_names_ask(struct kernel_names *names, const struct module_record *module,
                      uint64_t address)
{
    /* The BPF programs of an earlier run have gone, and others may be in their place. */
    bool covered = names->covers_modules && (names->is_live || !text_equal(module->path, "[bpf]"));
    uint64_t listed = address - names->slide;
    bool in_core = listed >= names->symbols.text_start && listed < names->symbols.text_end;
    const struct symbol *symbol =
        in_core || covered ? symbol_table_at(&names->symbols.table, listed) : NULL;
    send(names, module->id, address, symbol);
    if (!in_core && names->is_live)
        VEC_PUSH(&names->doubts, (struct doubt){module->id, address, symbol ? symbol->address : 0});
}

bool kernel_names_refresh(struct kernel_names *names, bool last)
{
    if (names->doubts.count == 0)
        return false;
    if (!last && clock_now() - names->read_at < names->reread_after)
        return true;
    struct kallsyms fresh = {0};
    if (kallsyms_read_running(&fresh) == KALLSYMS_READ) {
        kallsyms_free(&names->symbols);
        names->symbols = fresh;
    } else {
        kallsyms_free(&fresh);
    }
    VEC_EACH (doubt, &names->doubts) {
        /* A symbol that starts earlier only means that the right one has been unloaded. */
        const struct symbol *symbol = symbol_table_at(&names->symbols.table, doubt->address);
        if (symbol && symbol->address >= doubt->symbol_start)
            send(names, doubt->module, doubt->address, symbol);
    }
    names->doubts.count = 0;
    names->read_at = clock_now();
    names->reread_after = MIN(2 * names->reread_after, LONGEST_REREAD_PAUSE);
    return false;
}
