#include "binary/symbolize/code_file.h"

#include "base/cancel.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/demangle.h"
#include "binary/elf/merged_names.h"
#include "binary/elf/short_name.h"

#include <inttypes.h>

struct code_file *code_file_new(const struct module_record *module, struct elf_file *elf,
                                const char *symfs, const atomic_bool *cancel)
{
    struct code_file *file = xcalloc(1, sizeof *file);
    file->module = module;
    file->path = module_file_path(module->path);
    file->symfs = symfs;
    file->cancel = cancel;
    file->elf = elf;
    return file;
}

void code_file_free(struct code_file *file)
{
    if (!file)
        return;
    debug_info_close(file->dwarf);
    elf_file_close(file->elf);
    symbol_table_free(&file->symbols);
    symbol_table_free(&file->debug_symbols);
    VEC_FREE(&file->functions);
    map_free(&file->namesakes);
    map_free(&file->instances);
    intern_free(&file->names);
    buffer_free(&file->scratch);
    free(file->path);
    free(file);
}

static struct debug_search search_of(const struct code_file *file)
{
    int root = file->module->root > 0 ? file->module->root : FILE_OWN_ROOT;
    return (struct debug_search){file->path, root, file->symfs, file->cancel};
}

static void load_from(struct code_file *file, const struct elf_file *debug, uint64_t most_bytes)
{
    if (!debug)
        return;
    if (debug != file->elf && !code_file_has_all_symbols(file))
        symbol_table_load(&file->debug_symbols, debug, SYMBOL_FUNCTION | SYMBOL_INDIRECT);
    struct debug_search search = search_of(file);
    uint64_t size = debug_file_dwarf_size(debug);
    file->skipped_dwarf_bytes = size > most_bytes ? size : 0;
    if (size == 0 || size > most_bytes)
        return;
    file->dwarf = debug_info_open(debug, &search);
    file->has_damaged_dwarf = !file->dwarf && !is_cancelled(file->cancel);
}

struct elf_file *code_file_find_debug_file(const struct code_file *file)
{
    struct debug_search search = search_of(file);
    return file->elf ? debug_file_find(&search, file->elf)
                     : debug_file_by_build_id(&search, &file->module->build_id);
}

void code_file_load_debug_info(struct code_file *file, uint64_t most_bytes)
{
    if (file->elf && debug_file_dwarf_size(file->elf) > 0) {
        load_from(file, file->elf, most_bytes);
        return;
    }
    file->skipped_dwarf_bytes = 0;
    struct elf_file *debug = code_file_find_debug_file(file);
    file->has_debug_file = debug != NULL;
    if (!debug && file->elf)
        debug = debug_file_embedded(file->elf);
    load_from(file, debug, most_bytes);
    elf_file_close(debug);
}

bool code_file_address(const struct code_file *file, uint64_t recorded, uint64_t *address)
{
    *address = recorded;
    return !(file->module->flags & MODULE_USES_OFFSETS) ||
           (file->elf && elf_file_address_of(file->elf, recorded, address));
}

static const struct cfi_function *described_function(struct code_file *file, uint64_t address)
{
    if (!file->has_read_functions && file->elf)
        cfi_functions_read(file->elf, &file->functions);
    file->has_read_functions = true;
    return cfi_functions_find(&file->functions, address);
}

static bool is_exact(const struct symbol *symbol)
{
    return symbol && !(symbol->flags & SYMBOL_SIZE_IS_GUESSED);
}

/* The module's own symbol comes first, so that a name does not change when debug info arrives. */
static const struct symbol *symbol_at(struct code_file *file, uint64_t address,
                                      const struct symbol_table **table)
{
    if (!file->has_read_symbols && file->elf)
        symbol_table_load(&file->symbols, file->elf, SYMBOL_CODE);
    file->has_read_symbols = true;
    *table = &file->symbols;
    const struct symbol *symbol = symbol_table_at(*table, address);
    if (is_exact(symbol))
        return symbol;
    const struct symbol *other = symbol_table_at(&file->debug_symbols, address);
    if (other && (!symbol || other->address > symbol->address)) {
        *table = &file->debug_symbols;
        symbol = other;
    }
    if (!symbol || is_exact(symbol) || (*table)->is_complete)
        return symbol;
    /* In a stripped file, a symbol without a size may be followed by functions without symbols. */
    const struct cfi_function *function = described_function(file, address);
    return function && function->start > symbol->address ? NULL : symbol;
}

/* The tags in `namesakes`. */
enum {
    FIRST_SYMBOL, /* its position in the table, from 1 */
    IS_SHARED,    /* several source files have a function of this name */
};

static uint64_t stem_hash(const struct symbol *symbol)
{
    const char *suffix = demangle_copy_suffix(symbol->name);
    return hash_bytes(symbol->name,
                      suffix ? (size_t)(suffix - symbol->name) : strlen(symbol->name));
}

static bool are_from_other_files(struct debug_info *dwarf, const struct symbol *first,
                                 const struct symbol *second)
{
    const char *one = debug_info_unit_name(dwarf, first->address);
    const char *other = debug_info_unit_name(dwarf, second->address);
    return one && other && !text_equal(text_base_name(one), text_base_name(other));
}

static void index_namesakes(struct code_file *file, const struct symbol_table *table)
{
    file->has_indexed_namesakes = true;
    for (uint32_t i = 0; i < table->symbols.count; i++) {
        const struct symbol *symbol = &table->symbols.items[i];
        if (symbol->kind != SYMBOL_FUNCTION)
            continue;
        uint64_t stem = stem_hash(symbol);
        uint32_t first = map_get(&file->namesakes, stem, FIRST_SYMBOL);
        if (!first)
            map_put(&file->namesakes, stem, FIRST_SYMBOL, i + 1);
        else if (are_from_other_files(file->dwarf, &table->symbols.items[first - 1], symbol))
            map_put(&file->namesakes, stem, IS_SHARED, 1);
    }
}

/*
 * Static functions of one name in several source files are each shown as "name@file.c", or they
 * would share a row. The copies that units get of a header's function stay one function. Returns
 * the file that a symbol needs in its name, or NULL.
 */
static const char *telling_file(struct code_file *file, const struct symbol_table *table,
                                const struct symbol *symbol)
{
    if (!file->dwarf || !(symbol->flags & SYMBOL_IS_LOCAL) || table->is_go)
        return NULL;
    if (!file->has_indexed_namesakes)
        index_namesakes(file, table);
    bool is_shared = map_get(&file->namesakes, stem_hash(symbol), IS_SHARED);
    return is_shared ? debug_info_home(file->dwarf, symbol->address) : NULL;
}

/* The tags in `instances`. */
enum {
    INSTANCE_NUMBER, /* by the hash of a whole symbol */
    INSTANCE_COUNT,  /* by that of its path */
};

static void number_instances(struct code_file *file, const struct symbol_table *table)
{
    file->numbered_table = table;
    map_clear(&file->instances);
    VEC_EACH (symbol, &table->symbols) {
        size_t length = demangle_unhashed_length(symbol->name);
        if (length == 0 || map_get(&file->instances, stem_hash(symbol), INSTANCE_NUMBER))
            continue;
        uint64_t path = hash_bytes(symbol->name, length);
        uint32_t number = map_get(&file->instances, path, INSTANCE_COUNT) + 1;
        map_put(&file->instances, path, INSTANCE_COUNT, number);
        map_put(&file->instances, stem_hash(symbol), INSTANCE_NUMBER, number);
    }
}

/* Without debug info, the instances of a generic Rust function can only be numbered. */
static void add_instance_number(struct code_file *file, const struct symbol_table *table,
                                const struct symbol *symbol)
{
    size_t length = demangle_unhashed_length(symbol->name);
    if (length == 0 || text_ends_with(buffer_text(&file->scratch), RUST_CLOSURE))
        return;
    if (file->numbered_table != table)
        number_instances(file, table);
    if (map_get(&file->instances, hash_bytes(symbol->name, length), INSTANCE_COUNT) > 1)
        buffer_printf(&file->scratch, "<#%" PRIu32 ">",
                      map_get(&file->instances, stem_hash(symbol), INSTANCE_NUMBER));
}

static const char *symbol_name(struct code_file *file, uint64_t address)
{
    const struct symbol_table *table;
    const struct symbol *symbol = symbol_at(file, address, &table);
    if (!symbol)
        return NULL;
    file->scratch.size = 0;
    symbol_table_add_name(table, symbol, &file->scratch);
    const char *home = telling_file(file, table, symbol);
    if (home)
        short_name_add_file(&file->scratch, home);
    if (!merged_names_add(&file->scratch, table, symbol))
        add_instance_number(file, table, symbol);
    return intern_string(&file->names, buffer_text(&file->scratch));
}

static const char *stand_in(struct code_file *file, uint64_t address)
{
    const struct cfi_function *function = described_function(file, address);
    file->scratch.size = 0;
    buffer_printf(&file->scratch, "%.255s+0x%" PRIx64, text_base_name(file->path),
                  function ? function->start : address);
    return buffer_text(&file->scratch);
}

/* Fills in the frames that DWARF knows, and returns how many. The first may lack its name. */
static uint32_t describe_source(struct code_file *file, uint64_t address)
{
    struct source_frame found[LIMIT_INLINE_DEPTH];
    struct debug_search search = search_of(file);
    size_t count = file->dwarf ? debug_info_describe(file->dwarf, address, &search, found) : 0;
    uint32_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = i > 0 && found[i].copy ? symbol_name(file, found[i].copy) : NULL;
        name = name ? name : found[i].name;
        if (name || i == 0)
            file->frames[kept++] =
                (struct frame){name, found[i].file, found[i].line, i > 0 ? FRAME_INLINED : 0};
    }
    return kept;
}

/*
 * DWARF has the numbers of Rust's closures and the types of its instances. With line tables alone,
 * though, it may lack the path that the symbol has.
 */
static bool tells_more(const char *source_name, const char *symbol)
{
    if (!source_name || strstr(symbol, MERGED_NAME_SEPARATOR))
        return false;
    if (strstr(symbol, RUST_CLOSURE))
        return strstr(source_name, "::{") != NULL;
    const char *number = strstr(symbol, "<#");
    size_t path = number ? (size_t)(number - symbol) : strlen(symbol);
    return strncmp(source_name, symbol, path) == 0 && source_name[path] == '<';
}

enum name_quality code_file_describe(struct code_file *file, uint64_t address,
                                     struct frame_list *frames)
{
    struct frame *outer = &file->frames[0];
    *outer = (struct frame){0};
    uint32_t count = describe_source(file, address);
    *frames = (struct frame_list){file->frames, MAX(count, 1)};
    const char *name = symbol_name(file, address);
    if (name && !tells_more(outer->name, name))
        outer->name = name;
    if (outer->name)
        return count > 0 ? NAME_DEBUG : NAME_SYMBOL;
    outer->name = stand_in(file, address);
    outer->flags = FRAME_UNNAMED;
    return count > 0 ? NAME_DEBUG : NAME_STAND_IN;
}

bool code_file_function_at(struct code_file *file, uint64_t address, struct cfi_function *bounds)
{
    const struct symbol_table *table;
    const struct symbol *symbol = symbol_at(file, address, &table);
    const struct cfi_function *function = symbol ? NULL : described_function(file, address);
    if (symbol)
        *bounds = (struct cfi_function){symbol->address, symbol->address + symbol->size};
    else if (function)
        *bounds = *function;
    return symbol || function;
}

bool code_file_has_all_symbols(const struct code_file *file)
{
    return file->symbols.is_complete || file->debug_symbols.is_complete ||
           (file->elf && elf_file_section_of_type(file->elf, SHT_SYMTAB));
}

size_t code_file_bytes(const struct code_file *file)
{
    return sizeof *file + symbol_table_bytes(&file->symbols) +
           symbol_table_bytes(&file->debug_symbols) + intern_bytes(&file->names) +
           map_bytes(&file->namesakes) + map_bytes(&file->instances) +
           file->functions.capacity * sizeof(struct cfi_function) +
           (file->dwarf ? debug_info_bytes(file->dwarf) : 0);
}
