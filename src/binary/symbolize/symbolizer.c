#include "binary/symbolize/symbolizer.h"

#include "base/cancel.h"
#include "base/text.h"
#include "binary/jit/jit_hint.h"
#include "binary/symbolize/fetch_queue.h"
#include "binary/symbolize/interpreters.h"
#include "binary/symbolize/kernel_names.h"
#include "binary/symbolize/module_store.h"
#include "binary/symbolize/name_sink.h"

#include <poll.h>

#define TOPIC_LOADING "debug-info"
#define TOPIC_INTERPRETER "interpreter"

enum {
    DOWNLOAD_POLL_MILLISECONDS = 20
};

struct symbolizer {
    struct symbolizer_options options;
    struct name_sink out;
    struct module_store store;
    struct kernel_names *kernel;
    struct fetch_queue fetches;
    VEC(struct known_module *) large; /* whose DWARF waits until all else has been named */
    bool has_hinted;          /* at how to see an interpreter's functions, or that is needless */
    const char *last_runtime; /* the latest module that is known to generate code, or "" */
};

struct symbolizer *symbolizer_new(const struct symbolizer_options *options, struct sink *sink)
{
    struct symbolizer *symbolizer = xcalloc(1, sizeof *symbolizer);
    symbolizer->options = *options;
    symbolizer->out = (struct name_sink){.sink = sink};
    symbolizer->fetches.out = &symbolizer->out;
    symbolizer->last_runtime = "";
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    fetch_queue_free(&symbolizer->fetches);
    kernel_names_free(symbolizer->kernel);
    module_store_free(&symbolizer->store);
    name_sink_free(&symbolizer->out);
    VEC_FREE(&symbolizer->large);
    free(symbolizer);
}

static bool is_deep(const struct symbolizer *symbolizer)
{
    return symbolizer->options.depth == SYMBOLIZE_DEEPLY;
}

static bool is_file(const struct module_record *module)
{
    return module->kind == MODULE_FILE || module->kind == MODULE_VDSO;
}

void symbolizer_add_module(struct symbolizer *symbolizer, const struct module_record *module)
{
    module_store_add(&symbolizer->store, module);
    struct known_module *added = module_store_use(&symbolizer->store, module->id);
    if (added && is_deep(symbolizer) && !is_file(module))
        module_store_release(&symbolizer->store, added);
    if (added && jit_hint_is_known(text_base_name(added->record.path)))
        symbolizer->last_runtime = text_base_name(added->record.path);
}

static void report_gap(struct symbolizer *symbolizer, struct known_module *module,
                       enum name_gap gap)
{
    /* Labels such as "[unknown]" and "[vdso]" are no files that the user could supply. */
    bool is_beside_point = gap == GAP_STRIPPED && unread_language_of(module->record.path);
    if (!module->was_reported && module->record.path[0] == '/' && !is_beside_point)
        name_sink_report_gap(&symbolizer->out, gap, &module->record);
    module->was_reported = true;
}

/* Gives a module its tables, with or without a file. Returns why there is none, if so. */
static enum name_gap open_code(struct symbolizer *symbolizer, struct known_module *module)
{
    const struct symbolizer_options *options = &symbolizer->options;
    struct module_search search = {options->symfs, options->needs_build_id};
    struct elf_file *elf = module_store_open(module, &search);
    module->code = code_file_new(&module->record, elf, options->symfs, options->cancel);
    module_store_hold(&symbolizer->store, module);
    return search.saw_other_build ? GAP_OTHER_BUILD : GAP_MISSING;
}

static bool describe(struct known_module *module, uint64_t recorded, struct names_record *names)
{
    *names = (struct names_record){.module = module->record.id, .address = recorded};
    uint64_t address;
    if (!module->code || !code_file_address(module->code, recorded, &address))
        return false;
    names->quality = code_file_describe(module->code, address, &names->frames);
    return true;
}

static void hint_at_interpreter(struct symbolizer *symbolizer, const struct module_record *module)
{
    const char *program = text_base_name(module->path);
    const char *language = unread_language_of(module->path);
    if (language)
        name_sink_notice(&symbolizer->out, NOTICE_WARNING, language,
                         "%s functions are not shown, only the C functions of %s that run them; "
                         "stacktop reads those of Python, Java and node",
                         language, program);
    /* A live Python has its functions read, or a notice of its own. */
    if (symbolizer->has_hinted || !jit_hint_is_interpreter(program) ||
        (module->flags & (MODULE_IS_LIVE | MODULE_IS_RUNTIME)))
        return;
    symbolizer->has_hinted = true;
    struct buffer cure = {0};
    jit_hint_add(&cure, program, module, false);
    name_sink_notice(&symbolizer->out, NOTICE_INFO, TOPIC_INTERPRETER,
                     "stacks show the interpreter, not Python functions; %s", buffer_text(&cure));
    buffer_free(&cure);
}

static void name_file_quickly(struct symbolizer *symbolizer, struct known_module *module,
                              uint64_t address)
{
    if (!module->code) {
        open_code(symbolizer, module);
        hint_at_interpreter(symbolizer, &module->record);
    }
    struct names_record names;
    if (describe(module, address, &names))
        name_sink_send(&symbolizer->out, &names);
    else
        name_sink_send_unknown(&symbolizer->out, &module->record, address, 0);
}

static void name_generated(struct symbolizer *symbolizer, struct known_module *module,
                           uint64_t address)
{
    if (!module->jit) {
        if (symbolizer->has_hinted)
            name_sink_withdraw(&symbolizer->out, TOPIC_INTERPRETER);
        symbolizer->has_hinted = true;
        module->jit = jit_names_new(&symbolizer->out, &module->record, symbolizer->options.symfs);
        module_store_hold(&symbolizer->store, module);
    }
    jit_names_ask(module->jit, address);
}

static void name_quickly(struct symbolizer *symbolizer, struct known_module *module,
                         uint64_t address)
{
    if (is_file(&module->record)) {
        name_file_quickly(symbolizer, module, address);
    } else if (module->record.kind == MODULE_KERNEL) {
        if (!symbolizer->kernel)
            symbolizer->kernel =
                kernel_names_new(&symbolizer->out, &module->record, symbolizer->options.symfs);
        kernel_names_ask(symbolizer->kernel, &module->record, address);
    } else {
        name_generated(symbolizer, module, address);
    }
}

/* Queues a download if that could help. True if it did. */
static bool fetch_missing(struct symbolizer *symbolizer, struct known_module *module)
{
    const struct code_file *code = module->code;
    const struct build_id *id = code->elf ? &code->elf->build_id : &module->record.build_id;
    if (module->was_fetched || id->size == 0 || module->record.kind != MODULE_FILE ||
        (code->elf && (code->dwarf || code->skipped_dwarf_bytes > 0 || code->has_debug_file)) ||
        !debuginfod_is_enabled())
        return false;
    module->was_fetched = true;
    fetch_queue_add(&symbolizer->fetches, &module->record, id, !code->elf);
    return true;
}

static void open_deeply(struct symbolizer *symbolizer, struct known_module *module)
{
    enum name_gap gap = open_code(symbolizer, module);
    struct code_file *code = module->code;
    sink_flush(symbolizer->out.sink);
    if (code->elf || !(module->record.flags & MODULE_USES_OFFSETS))
        code_file_load_debug_info(code, QUICK_DWARF_BYTES);
    if (code->has_damaged_dwarf)
        report_gap(symbolizer, module, GAP_DAMAGED_DWARF);
    if (fetch_missing(symbolizer, module) || code->dwarf || code->skipped_dwarf_bytes > 0 ||
        code->debug_symbols.is_complete)
        return;
    if (!code->elf)
        report_gap(symbolizer, module, gap);
    /* A stripped file stays open only to see whether any address falls in a gap. */
    module->is_exhausted = !code->elf || (code_file_has_all_symbols(code) && !module->was_fetched);
}

/* True if the address is to be named again, once a download or large DWARF is there. */
static bool postpone(struct symbolizer *symbolizer, struct known_module *module, uint64_t address)
{
    if (module->code->skipped_dwarf_bytes == 0)
        return fetch_queue_wait(&symbolizer->fetches, module->record.id, address);
    if (module->postponed.count == 0)
        VEC_PUSH(&symbolizer->large, module);
    VEC_PUSH(&module->postponed, address);
    return true;
}

static void improve_name(struct symbolizer *symbolizer, struct known_module *module,
                         uint64_t address, bool is_waiting)
{
    const struct code_file *code = module->code;
    struct names_record names;
    if (!describe(module, address, &names))
        return;
    bool knows_more = code->debug_symbols.is_complete || (module->was_fetched && !is_waiting);
    if (names.quality == NAME_DEBUG || (names.quality == NAME_SYMBOL && knows_more))
        name_sink_send(&symbolizer->out, &names);
    if (names.quality == NAME_STAND_IN && !is_waiting && !code_file_has_all_symbols(code)) {
        report_gap(symbolizer, module, GAP_STRIPPED);
        /* That warning was all that a file without debug info could add. */
        module->is_exhausted = !code->dwarf && !module->was_fetched;
    }
    if (code->dwarf && debug_info_missed_split_unit(code->dwarf))
        report_gap(symbolizer, module, GAP_SPLIT_DWARF);
}

static void name_deeply(struct symbolizer *symbolizer, struct known_module *module,
                        uint64_t address)
{
    if (!is_file(&module->record) || module->is_exhausted)
        return;
    if (!module->code)
        open_deeply(symbolizer, module);
    bool is_waiting = postpone(symbolizer, module, address);
    if (!module->is_exhausted)
        improve_name(symbolizer, module, address, is_waiting);
    if (module->is_exhausted)
        module_store_release(&symbolizer->store, module);
}

void symbolizer_name(struct symbolizer *symbolizer, module_id module, uint64_t address)
{
    struct known_module *known = module_store_use(&symbolizer->store, module);
    if (known && is_deep(symbolizer))
        name_deeply(symbolizer, known, address);
    else if (known)
        name_quickly(symbolizer, known, address);
}

/* The program in a label such as "[jit:node]" if it is a runtime, else any that was seen. */
static const char *runtime_of(const struct symbolizer *symbolizer,
                              const struct module_record *module)
{
    const char *colon = strchr(module->path, ':');
    return colon && jit_hint_is_known(colon + 1) ? colon + 1 : symbolizer->last_runtime;
}

static bool refresh_generated(struct symbolizer *symbolizer, bool last)
{
    bool may_change = false;
    for (size_t i = symbolizer->store.holders.count; i-- > 0;) {
        struct known_module *module = symbolizer->store.holders.items[i];
        if (!module->jit)
            continue;
        if (jit_names_refresh(module->jit, runtime_of(symbolizer, &module->record), last))
            may_change = true;
        else
            module_store_release(&symbolizer->store, module);
    }
    return may_change;
}

static void name_again(struct symbolizer *symbolizer, struct known_module *module,
                       const uint64_t *addresses, size_t count)
{
    for (size_t i = 0; i < count && !is_cancelled(symbolizer->options.cancel); i++)
        name_deeply(symbolizer, module, addresses[i]);
}

static void load_large_dwarf(struct symbolizer *symbolizer)
{
    while (symbolizer->large.count > 0) {
        struct known_module *module = symbolizer->large.items[--symbolizer->large.count];
        name_sink_notice(&symbolizer->out, NOTICE_PROGRESS, TOPIC_LOADING,
                         "reading the debug info of %s", text_base_name(module->record.path));
        sink_flush(symbolizer->out.sink);
        module_store_use(&symbolizer->store, module->record.id);
        if (!module->code)
            open_code(symbolizer, module);
        code_file_load_debug_info(module->code, UINT64_MAX);
        if (module->code->has_damaged_dwarf)
            report_gap(symbolizer, module, GAP_DAMAGED_DWARF);
        name_again(symbolizer, module, module->postponed.items, module->postponed.count);
        VEC_FREE(&module->postponed);
        name_sink_withdraw(&symbolizer->out, TOPIC_LOADING);
    }
}

static void take_downloads(struct symbolizer *symbolizer)
{
    for (struct fetch ended; fetch_queue_poll(&symbolizer->fetches, &ended);) {
        struct known_module *module = module_store_use(&symbolizer->store, ended.module->id);
        code_file_free(module->code);
        module->code = NULL;
        name_again(symbolizer, module, ended.addresses.items, ended.addresses.count);
        VEC_FREE(&ended.addresses);
    }
}

bool symbolizer_refresh(struct symbolizer *symbolizer, bool last)
{
    bool may_change = refresh_generated(symbolizer, last);
    may_change |= symbolizer->kernel && kernel_names_refresh(symbolizer->kernel, last);
    take_downloads(symbolizer);
    while (last && symbolizer->fetches.fetches.count > 0 &&
           !is_cancelled(symbolizer->options.cancel)) {
        sink_flush(symbolizer->out.sink);
        poll(NULL, 0, DOWNLOAD_POLL_MILLISECONDS);
        take_downloads(symbolizer);
    }
    load_large_dwarf(symbolizer);
    return may_change || symbolizer->fetches.fetches.count > 0;
}
