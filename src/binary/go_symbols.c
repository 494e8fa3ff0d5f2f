#include "binary/go_symbols.h"

#include "base/text.h"

static const uint32_t MAGIC_GO_1_18 = 0xfffffff0;
static const uint32_t MAGIC_GO_1_20 = 0xfffffff1;

enum {
    LONGEST_GO_NAME = 4096
};

bool go_symbols_present(const struct elf_file *file)
{
    VEC_EACH (section, &file->sections)
        if (text_ends_with(section->name, ".gopclntab") ||
            text_equal(section->name, ".go.buildinfo"))
            return true;
    return false;
}

static struct cursor skipping(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

/*
 * Where the entries count from. A position-independent program leaves that to a relocation, and
 * then it is the start of .text only if no C code was linked in front.
 */
static uint64_t text_start(const struct elf_file *file, uint64_t stated, uint64_t length)
{
    const struct elf_section *text = elf_file_section(file, ".text");
    if (stated != 0 || !text)
        return stated;
    return text->size - length < 64 ? text->address : 0;
}

static bool add_functions(struct symbol_table *table, const struct elf_file *file,
                          struct cursor whole)
{
    struct cursor header = whole;
    uint32_t magic = cursor_u32(&header);
    cursor_take(&header, 4); /* padding, instruction size, pointer size */
    uint64_t fields[8];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = cursor_word(&header, elf_file_word_size(file));
    uint64_t count = fields[0];
    struct cursor names = skipping(whole, fields[3]);
    struct cursor functions = skipping(whole, fields[7]);
    if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || count > functions.left / 8)
        return false;

    /* Pairs of (entry, offset of the description), then the end of the last function. */
    struct cursor last = skipping(functions, count * 8);
    uint64_t base = text_start(file, fields[2], cursor_u32(&last));
    struct cursor index = functions;
    uint32_t entry = cursor_u32(&index);
    size_t name_limit = table->names.bytes + whole.left + MIB;
    for (uint64_t i = 0; i < count && base != 0 && table->names.bytes < name_limit; i++) {
        struct cursor description = skipping(functions, (uint64_t)cursor_u32(&index) + 4);
        struct cursor name_at = skipping(names, cursor_u32(&description));
        name_at.left = MIN(name_at.left, LONGEST_GO_NAME);
        const char *name = cursor_string(&name_at);
        uint32_t end = cursor_u32(&index);
        if (!description.failed && name[0] && end > entry)
            symbol_table_add(table,
                             (struct symbol){base + entry, name, end - entry, SYMBOL_FUNCTION});
        entry = end;
    }
    return count > 0 && base != 0;
}

bool go_symbols_add(struct symbol_table *table, const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".gopclntab");
    if (!section)
        section = elf_file_section(file, ".data.rel.ro.gopclntab");
    char *bytes = elf_file_load_section(file, section);
    bool added = bytes && add_functions(table, file, elf_file_cursor(file, bytes, section->size));
    free(bytes);
    return added;
}
