#include "binary/elf/elf_symbols.h"

static size_t entry_size(const struct elf_file *file)
{
    return file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* libelf would keep its copy of both sections for as long as the file is open. */
struct elf_symbols elf_symbols_read(const struct elf_file *file, uint32_t type)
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

struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index)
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

void elf_symbols_free(struct elf_symbols *symbols)
{
    free(symbols->entries);
    free(symbols->strings);
    *symbols = (struct elf_symbols){0};
}
