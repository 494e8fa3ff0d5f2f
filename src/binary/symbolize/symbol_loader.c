/* Fills a symbol table from an ELF file. */
#include "binary/elf/symbol_table.h"

#include "base/containers/intern.h"
#include "base/text.h"
#include "binary/elf/demangle.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/go_table.h"
#include "binary/elf/plt.h"

enum {
    VERSION_IS_HIDDEN = 0x8000,
    /* Entries may share their names, so a small file could ask for any number of copies. */
    MOST_NAME_COPIES = 4,
    LONGEST_ALIAS = 256,
};

/* The kind of an entry, or 0 if it names neither code nor data. */
static uint16_t kind_of(const struct elf_symbol *entry, const struct elf_section *section)
{
    bool executable = section->flags & SHF_EXECINSTR;
    switch (entry->type) {
    case STT_FUNC:
        return SYMBOL_FUNCTION;
    case STT_GNU_IFUNC:
        return SYMBOL_INDIRECT;
    case STT_OBJECT:
        return section->flags & SHF_ALLOC ? SYMBOL_DATA : 0;
    case STT_NOTYPE:
        /* Assembly often leaves the type out; "$x" and ".L1" mark places, not functions. */
        return executable && !strchr("$.", entry->name[0]) ? SYMBOL_FUNCTION : 0;
    default:
        return 0;
    }
}

static const struct elf_section *section_of(const struct elf_file *file,
                                            const struct elf_symbol *entry)
{
    if (entry->section == SHN_UNDEF || entry->section >= SHN_LORESERVE)
        return NULL;
    if (file->lacks_section_headers)
        return elf_file_section_at(file, entry->value);
    return entry->section < file->sections.count ? &file->sections.items[entry->section] : NULL;
}

/* Describes an entry. False if it is of no use. */
static bool describe(const struct elf_file *file, const struct elf_symbol *entry,
                     struct symbol *symbol)
{
    const struct elf_section *section = section_of(file, entry);
    if (entry->name[0] == '\0' || !section)
        return false;
    *symbol = (struct symbol){.address = entry->value,
                              .size = (uint32_t)MIN(entry->size, UINT32_MAX),
                              .kind = kind_of(entry, section)};
    if (file->machine == EM_ARM && entry->type == STT_FUNC)
        symbol->address &= ~(uint64_t)1; /* the Thumb bit */
    if (entry->binding == STB_LOCAL)
        symbol->flags |= SYMBOL_IS_LOCAL;
    if (entry->binding == STB_WEAK)
        symbol->flags |= SYMBOL_IS_WEAK;
    /* mold labels its stubs, which are named from their relocations like any others. */
    if (text_starts_with(section->name, ".plt"))
        return false;
    if (entry->size > 0 || symbol->kind == SYMBOL_DATA)
        return true;
    uint64_t within = symbol->address - section->address;
    symbol->flags |= SYMBOL_SIZE_IS_GUESSED;
    symbol->size = (uint32_t)MIN(section->size - within, UINT32_MAX);
    return within < section->size;
}

/* Adds a symbol under a name such as "memcpy@@GLIBC_2.14", which loses its version. */
static void add_versioned(struct symbol_table *table, struct symbol symbol, const char *name)
{
    size_t length = strnlen(name, LIMIT_NAME_BYTES);
    const char *version = table->is_go ? NULL : memchr(name + 1, '@', length - 1);
    if (version && version[1] != '@')
        symbol.flags |= SYMBOL_IS_OLD_VERSION;
    symbol.name = arena_copy(&table->names, name, version ? (size_t)(version - name) : length);
    VEC_PUSH(&table->symbols, symbol);
}

static void add_section(struct symbol_table *table, const struct elf_file *file, uint32_t type,
                        unsigned kinds)
{
    struct elf_symbols entries = elf_symbols_read(file, type);
    const struct elf_section *version_section =
        type == SHT_DYNSYM ? elf_file_section_of_type(file, SHT_GNU_versym) : NULL;
    char *version_bytes = elf_file_load_section(file, version_section);
    struct cursor versions = elf_file_cursor(
        file, version_bytes, version_section && version_bytes ? version_section->size : 0);
    size_t name_limit = table->names.bytes + MOST_NAME_COPIES * entries.strings_size + 16 * MIB;
    for (size_t i = 0; i < entries.count && table->names.bytes < name_limit; i++) {
        struct elf_symbol entry = elf_symbols_get(&entries, i);
        bool hidden = cursor_u16(&versions) & VERSION_IS_HIDDEN;
        struct symbol symbol;
        if (!describe(file, &entry, &symbol) || !(symbol.kind & kinds))
            continue;
        if (hidden)
            symbol.flags |= SYMBOL_IS_OLD_VERSION;
        add_versioned(table, symbol, entry.name);
    }
    free(version_bytes);
    elf_symbols_free(&entries);
}

/* False if the file has no table of Go's. */
static bool add_go_functions(struct symbol_table *table, const struct elf_file *file)
{
    struct go_table *go = go_table_load(file);
    if (!go)
        return false;
    size_t name_limit = table->names.bytes + go->whole.left + MIB;
    for (size_t i = 0; i < go->function_count && table->names.bytes < name_limit; i++) {
        struct go_function function;
        if (go_table_function(go, i, &function) && function.name[0])
            symbol_table_add(table, (struct symbol){function.start, function.name,
                                                    (uint32_t)(function.end - function.start),
                                                    SYMBOL_FUNCTION});
    }
    go_table_free(go);
    return true;
}

/* For each name that a copy was made of, its symbol; or NULL if it has none, or several. */
static const struct symbol **find_originals(const struct symbol_table *table,
                                            const struct intern *stems)
{
    const struct symbol **originals = xcalloc(intern_count(stems) + 1, sizeof *originals);
    bool *seen = xcalloc(intern_count(stems) + 1, sizeof *seen);
    VEC_EACH (symbol, &table->symbols) {
        uint32_t stem = intern_find(stems, symbol->name, strlen(symbol->name));
        originals[stem] = seen[stem] ? NULL : symbol;
        seen[stem] = true;
    }
    free(seen);
    return originals;
}

/* A copy is named after any alias, as "__GI_puts.cold" is, and would show apart from `puts`. */
static void give_copies_public_names(struct symbol_table *table)
{
    struct intern stems = {0};
    VEC(uint32_t) stem_of = {0};
    VEC_EACH (symbol, &table->symbols) {
        const char *suffix = symbol->name[0] == '_' && symbol->name[1] == 'Z'
                                 ? NULL
                                 : demangle_copy_suffix(symbol->name);
        VEC_PUSH(&stem_of,
                 suffix ? intern_add(&stems, symbol->name, (size_t)(suffix - symbol->name)) : 0);
    }
    const struct symbol **originals =
        intern_count(&stems) > 0 ? find_originals(table, &stems) : NULL;
    for (size_t i = 0; originals && i < stem_of.count; i++) {
        const struct symbol *original = stem_of.items[i] ? originals[stem_of.items[i]] : NULL;
        const struct symbol *public = original ? symbol_table_at(table, original->address) : NULL;
        if (!public || public == original || strlen(public->name) > LONGEST_ALIAS)
            continue;
        struct symbol *copy = &table->symbols.items[i];
        char *name = xasprintf("%s%s", public->name, demangle_copy_suffix(copy->name));
        copy->name = arena_strdup(&table->names, name);
        free(name);
    }
    free((void *)originals);
    VEC_FREE(&stem_of);
    intern_free(&stems);
}

/* The closures of one Rust function differ only in a hash, which names do not show. */
static void number_closures(struct symbol_table *table)
{
    static const char mark[] = "closure$u7d$$u7d$17h";
    struct map counts = {0};
    struct buffer name = {0};
    /* Real ones shrink when demangled, but a hostile name can grow a hundredfold. */
    size_t name_limit = 2 * table->names.bytes + MIB;
    VEC_EACH (symbol, &table->symbols) {
        const char *hash = strstr(symbol->name, mark);
        if (!hash || table->names.bytes > name_limit)
            continue;
        uint64_t path = hash_bytes(symbol->name, (size_t)(hash - symbol->name));
        uint32_t number = map_get(&counts, path, 0) + 1;
        map_put(&counts, path, 0, number);
        if (number == 1)
            continue;
        name.size = 0;
        demangle_function(&name, symbol->name);
        buffer_printf(&name, "#%u", number);
        symbol->name = arena_strdup(&table->names, buffer_text(&name));
    }
    buffer_free(&name);
    map_free(&counts);
}

void symbol_table_load(struct symbol_table *table, const struct elf_file *file, unsigned kinds)
{
    table->is_go |= go_built(file);
    size_t before = table->symbols.count;
    add_section(table, file, SHT_SYMTAB, kinds);
    bool has_own_symbols = table->symbols.count > before;
    if (!has_own_symbols && (kinds & SYMBOL_FUNCTION))
        has_own_symbols = add_go_functions(table, file);
    table->is_complete |= has_own_symbols;
    add_section(table, file, SHT_DYNSYM, kinds);
    symbol_table_sort(table);
    if (has_own_symbols && !table->is_go) {
        give_copies_public_names(table);
        number_closures(table);
    }
    if ((kinds & SYMBOL_PLT) && plt_add_symbols(table, file))
        symbol_table_sort(table);
}
