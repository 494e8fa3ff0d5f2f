#include "binary/elf/namesakes.h"

#include "base/text.h"
#include "binary/elf/demangle.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

/* The tags in `stems`. */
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

static void index_table(struct namesakes *namesakes, const struct symbol_table *table,
                        struct debug_info *dwarf)
{
    namesakes->is_indexed = true;
    for (uint32_t i = 0; i < table->symbols.count; i++) {
        const struct symbol *symbol = &table->symbols.items[i];
        if (symbol->kind != SYMBOL_FUNCTION)
            continue;
        uint64_t stem = stem_hash(symbol);
        uint32_t first = map_get(&namesakes->stems, stem, FIRST_SYMBOL);
        if (!first)
            map_put(&namesakes->stems, stem, FIRST_SYMBOL, i + 1);
        else if (are_from_other_files(dwarf, &table->symbols.items[first - 1], symbol))
            map_put(&namesakes->stems, stem, IS_SHARED, 1);
    }
}

/* A symbol's version, such as GLIBC_2.2.5, has a number after its last dot. */
static bool is_file_name(const char *text)
{
    size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.");
    const char *dot = strrchr(text, '.');
    return text[length] == '\0' && dot && isalpha((unsigned char)dot[1]);
}

void namesakes_add_label(struct namesakes *namesakes, const struct symbol_table *table,
                         const struct symbol *symbol, struct debug_info *dwarf, struct buffer *out)
{
    if (!(symbol->flags & SYMBOL_IS_LOCAL) || table->is_go)
        return;
    if (!namesakes->is_indexed)
        index_table(namesakes, table, dwarf);
    if (!map_get(&namesakes->stems, stem_hash(symbol), IS_SHARED))
        return;
    const char *file = debug_info_home(dwarf, symbol->address);
    if (file && is_file_name(file) && strlen(file) <= NAME_MAX)
        buffer_printf(out, "@%s", file);
}

size_t namesakes_bare_length(const char *name)
{
    const char *at = strrchr(name, '@');
    return at && at > name && at[-1] != '@' && is_file_name(at + 1) ? (size_t)(at - name)
                                                                    : strlen(name);
}

void namesakes_free(struct namesakes *namesakes)
{
    map_free(&namesakes->stems);
}
