/* Fills a symbol table from an ELF file. */
#include "binary/elf/symbol_table.h"

#include "base/containers/intern.h"
#include "base/containers/map.h"
#include "base/text.h"
#include "binary/elf/demangle.h"
#include "binary/elf/go_table.h"

/* The entries of an ELF symbol section, one by one. */

struct elf_symbols {
    const struct elf_file *file;
    char *entries;
    size_t count;
    char *strings;
    size_t strings_size;
};

struct elf_symbol {
    const char *name; /* never NULL; it lasts until elf_symbols_free() */
    uint64_t value;
    uint64_t size;
    uint16_t section;
    uint8_t type;    /* STT_ */
    uint8_t binding; /* STB_ */
};

static size_t entry_size(const struct elf_file *file)
{
    return file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/*
 * Reads the section of type SHT_SYMTAB or SHT_DYNSYM. A missing or damaged one has no entries.
 * libelf would keep its copy of both sections for as long as the file is open.
 */
static struct elf_symbols elf_symbols_read(const struct elf_file *file, uint32_t type)
{
    struct elf_symbols symbols = {.file = file};
    const struct elf_section *section = elf_file_section_of_type(file, type);
    if (!section || section->link >= file->sections.count)
        return symbols;
    const struct elf_section *strings = &file->sections.items[section->link];
    symbols.entries = elf_file_load_section(file, section);
    symbols.strings = elf_file_load_section(file, strings);
    if (symbols.entries && symbols.strings) {
        symbols.count = section->size / entry_size(file);
        symbols.strings_size = strings->size;
    }
    return symbols;
}

/* An entry; past the last, one without a name. */
static struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index)
{
    struct elf_symbol symbol = {.name = ""};
    if (index >= symbols->count)
        return symbol;
    size_t size = entry_size(symbols->file);
    struct cursor entry = elf_file_cursor(symbols->file, symbols->entries + index * size, size);
    uint32_t name = cursor_u32(&entry);
    if (name < symbols->strings_size)
        symbol.name = symbols->strings + name;
    if (!symbols->file->is_64_bit) {
        symbol.value = cursor_u32(&entry);
        symbol.size = cursor_u32(&entry);
    }
    uint8_t info = cursor_u8(&entry);
    symbol.type = ELF64_ST_TYPE(info);
    symbol.binding = ELF64_ST_BIND(info);
    cursor_u8(&entry); /* visibility */
    symbol.section = cursor_u16(&entry);
    if (symbols->file->is_64_bit) {
        symbol.value = cursor_u64(&entry);
        symbol.size = cursor_u64(&entry);
    }
    return symbol;
}

static void elf_symbols_free(struct elf_symbols *symbols)
{
    free(symbols->entries);
    free(symbols->strings);
    *symbols = (struct elf_symbols){0};
}

/*
 * Linkers order and size their stubs in many ways, so counting entries gives wrong names. Every
 * stub jumps through a slot of the offset table, though, and a relocation names that slot.
 */

enum {
    X86_STUB_BYTES = 16,
    X86_JUMP_BYTES = 6,
    ARM64_INSTRUCTION_BYTES = 4,
    LONGEST_STUB_NAME = 8 * 1024,
};

struct stub {
    uint64_t address;
    uint32_t size;
    uint64_t slot;
    const char *name;
};

struct plt {
    const struct elf_file *file;
    VEC(struct stub) stubs;
    struct map stub_of_slot; /* to its index plus one */
};

static void add_stub(struct plt *plt, struct stub stub)
{
    VEC_PUSH(&plt->stubs, stub);
    map_put(&plt->stub_of_slot, stub.slot, 0, (uint32_t)plt->stubs.count);
}

/* What 32-bit position-independent stubs have in %ebx. */
static uint64_t i386_table_base(const struct elf_file *file)
{
    const struct elf_section *table = elf_file_section(file, ".got.plt");
    if (!table)
        table = elf_file_section(file, ".got");
    return table ? table->address : 0;
}

/* The slot of the first indirect jump in a stub, or 0. */
static uint64_t x86_slot(const struct elf_file *file, uint64_t address, const uint8_t *code,
                         size_t size)
{
    for (size_t at = 0; at + X86_JUMP_BYTES <= size; at++) {
        bool through_ebx = file->machine == EM_386 && code[at + 1] == 0xa3;
        if (code[at] != 0xff || (code[at + 1] != 0x25 && !through_ebx))
            continue;
        struct cursor operand = elf_file_cursor(file, code + at + 2, sizeof(uint32_t));
        uint64_t displacement = (uint64_t)(int64_t)(int32_t)cursor_u32(&operand);
        if (file->machine == EM_X86_64)
            return address + at + X86_JUMP_BYTES + displacement;
        return (uint32_t)(displacement + (through_ebx ? i386_table_base(file) : 0));
    }
    return 0;
}

/* Eight-byte stubs are a bare jump and padding. */
static uint32_t x86_stub_size(const struct elf_section *section, const uint8_t *code)
{
    bool starts_with_jump =
        section->size >= 2 && code[0] == 0xff && code[1] != 0x35 && code[1] != 0xb3;
    bool is_padded_to_8 =
        section->size >= 8 && code[6] != 0x68 && (section->size < 16 || code[8] == 0xff);
    return starts_with_jump && is_padded_to_8 ? X86_STUB_BYTES / 2 : X86_STUB_BYTES;
}

static void find_x86_stubs(struct plt *plt, const struct elf_section *section, const uint8_t *code)
{
    uint32_t size = x86_stub_size(section, code);
    for (uint64_t at = 0; at + size <= section->size; at += size) {
        uint64_t slot = x86_slot(plt->file, section->address + at, code + at, size);
        if (slot != 0)
            add_stub(plt, (struct stub){section->address + at, size, slot});
    }
}

/* A stub is `[bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add ...; [autia1716;] br x17`. */
static void find_arm64_stubs(struct plt *plt, const struct elf_section *section,
                             const uint8_t *code)
{
    struct cursor words = cursor_over(code, section->size);
    cursor_set_big_endian(&words, false);
    struct stub stub = {0};
    uint32_t previous = 0;
    for (uint64_t address = section->address; words.left >= ARM64_INSTRUCTION_BYTES;
         address += ARM64_INSTRUCTION_BYTES) {
        uint32_t word = cursor_u32(&words);
        if ((word & 0x9f00001f) == 0x90000010) {
            uint64_t pages = ((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3)) ^ 0x100000;
            stub.slot = (address & ~(uint64_t)0xfff) + ((pages - 0x100000) << 12);
            stub.address = address - (previous == 0xd503245f ? ARM64_INSTRUCTION_BYTES : 0);
        } else if ((word & 0xffc003ff) == 0xf9400211) {
            stub.slot += (word >> 10 & 0xfff) * sizeof(uint64_t);
        } else if (word == 0xd61f0220 && stub.address != 0) {
            stub.size = (uint32_t)(address + ARM64_INSTRUCTION_BYTES - stub.address);
            add_stub(plt, stub);
            stub = (struct stub){0};
        }
        previous = word;
    }
}

static void find_stubs(struct plt *plt)
{
    uint16_t machine = plt->file->machine;
    uint64_t budget = plt->file->size; /* against sections that overlap */
    VEC_EACH (section, &plt->file->sections) {
        if ((!text_starts_with(section->name, ".plt") && strcmp(section->name, ".iplt") != 0) ||
            section->size > budget)
            continue;
        budget -= section->size;
        uint8_t *code = (uint8_t *)elf_file_load_section(plt->file, section);
        if (code && (machine == EM_X86_64 || machine == EM_386))
            find_x86_stubs(plt, section, code);
        else if (code && machine == EM_AARCH64)
            find_arm64_stubs(plt, section, code);
        free(code);
    }
}

/* The name of the function whose resolver fills a slot, for relocations without a symbol. */
static const char *indirect_name(const struct symbol_table *table, uint64_t resolver)
{
    const struct symbol *symbol = symbol_table_at(table, resolver);
    return symbol && symbol->address == resolver ? symbol->name : NULL;
}

static void name_stubs(struct plt *plt, const struct elf_section *section,
                       const struct elf_symbols *imports, const struct symbol_table *table)
{
    const struct elf_file *file = plt->file;
    size_t word = elf_file_word_size(file);
    char *bytes = elf_file_load_section(file, section);
    struct cursor entries = elf_file_cursor(file, bytes, bytes ? section->size : 0);
    while (entries.left > 0) {
        uint32_t stub = map_get(&plt->stub_of_slot, cursor_word(&entries, word), 0);
        uint64_t info = cursor_word(&entries, word);
        uint64_t addend = section->type == SHT_RELA ? cursor_word(&entries, word) : 0;
        uint64_t import = file->is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
        if (stub != 0 && !entries.failed)
            plt->stubs.items[stub - 1].name =
                import != 0 ? elf_symbols_get(imports, import).name : indirect_name(table, addend);
    }
    free(bytes);
}

/* Adds "name@plt" for each stub to a sorted table of the same file. False if there is none. */
static bool plt_add_symbols(struct symbol_table *table, const struct elf_file *file)
{
    struct plt plt = {.file = file};
    find_stubs(&plt);
    if (plt.stubs.count == 0)
        return false;
    struct elf_symbols imports = elf_symbols_read(file, SHT_DYNSYM);
    uint64_t budget = file->size;
    VEC_EACH (section, &file->sections) {
        if ((section->type == SHT_RELA || section->type == SHT_REL) &&
            (section->flags & SHF_ALLOC) && section->size <= budget) {
            budget -= section->size;
            name_stubs(&plt, section, &imports, table);
        }
    }
    struct buffer name = {0};
    /* Any number of stubs may share one long name. */
    size_t name_limit = table->names.bytes + 2 * file->size + MIB;
    VEC_EACH (stub, &plt.stubs) {
        if (!stub->name || !stub->name[0] || table->names.bytes > name_limit)
            continue;
        name.size = 0;
        buffer_printf(&name, "%.*s@plt", LONGEST_STUB_NAME, stub->name);
        symbol_table_add(
            table, (struct symbol){stub->address, buffer_text(&name), stub->size, SYMBOL_PLT});
    }
    buffer_free(&name);
    elf_symbols_free(&imports);
    map_free(&plt.stub_of_slot);
    VEC_FREE(&plt.stubs);
    return true;
}

/* The table itself. */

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
                              .name = entry->name,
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
static void add_versioned(struct symbol_table *table, struct symbol symbol)
{
    const char *name = symbol.name;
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
        if (!describe(file, &entry, &symbol) || !(symbol.kind & kinds) ||
            (table->filter && !table->filter(&symbol)))
            continue;
        if (hidden)
            symbol.flags |= SYMBOL_IS_OLD_VERSION;
        add_versioned(table, symbol);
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
    if (!has_own_symbols && (kinds & SYMBOL_FUNCTION) && !table->filter)
        has_own_symbols = add_go_functions(table, file);
    table->is_complete |=
        has_own_symbols || (table->filter && elf_file_section_of_type(file, SHT_SYMTAB));
    add_section(table, file, SHT_DYNSYM, kinds);
    symbol_table_sort(table);
    if (has_own_symbols && !table->is_go) {
        give_copies_public_names(table);
        number_closures(table);
    }
    if ((kinds & SYMBOL_PLT) && plt_add_symbols(table, file))
        symbol_table_sort(table);
}
