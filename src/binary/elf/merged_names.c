#include "binary/elf/merged_names.h"

#include "base/bounds.h"
#include "base/containers/intern.h"
#include "base/text.h"
#include "binary/elf/short_name.h"

enum {
    MOST_EXAMINED = 64,
    MOST_SHOWN = 4,
};

static bool is_mangled(const struct symbol *symbol)
{
    return text_starts_with(symbol->name, "_Z") || text_starts_with(symbol->name, "_R");
}

/* In C, aliases are weak or reserved names. In C++, any inline function or template is weak. */
static bool may_be_own_function(const struct symbol *symbol)
{
    if (symbol->kind != SYMBOL_FUNCTION ||
        (symbol->flags & (SYMBOL_SIZE_IS_GUESSED | SYMBOL_IS_OLD_VERSION)))
        return false;
    return is_mangled(symbol) || (symbol->name[0] != '_' && !(symbol->flags & SYMBOL_IS_WEAK));
}

/* Such as tc_malloc for malloc, and open64 for open. */
static bool extends(const char *longer, const char *name)
{
    return text_equal(longer, name) ||
           (text_ends_with(longer, name) && longer[strlen(longer) - strlen(name) - 1] == '_') ||
           (text_starts_with(longer, name) && text_equal(longer + strlen(name), "64"));
}

static bool is_alias(const struct intern *names, const char *name)
{
    VEC_EACH (known, &names->strings)
        if (extends(known->bytes, name) || extends(name, known->bytes))
            return true;
    return false;
}

static void list_functions(const struct symbol_table *table, const struct symbol *first,
                           struct intern *names)
{
    struct buffer name = {0};
    size_t left = table->symbols.count - (size_t)(first - table->symbols.items);
    for (size_t i = 0; i < MIN(left, MOST_EXAMINED) && first[i].address == first->address; i++) {
        if (first[i].size != first->size || !may_be_own_function(&first[i]) ||
            is_mangled(&first[i]) != is_mangled(first))
            continue;
        name.size = 0;
        symbol_table_add_name(table, &first[i], &name);
        if (!is_alias(names, buffer_text(&name)))
            intern_string(names, buffer_text(&name));
    }
    buffer_free(&name);
}

bool merged_names_add(struct buffer *name, const struct symbol_table *table,
                      const struct symbol *first)
{
    if (table->is_go || first == &VEC_LAST(&table->symbols) || first[1].address != first->address ||
        !may_be_own_function(first))
        return false;
    struct intern names = {0};
    list_functions(table, first, &names);
    uint32_t count = intern_count(&names);
    uint32_t shown = 1;
    while (shown < MIN(count, MOST_SHOWN) &&
           name->size + names.strings.items[shown].size < LIMIT_NAME_BYTES / 2)
        buffer_printf(name, MERGED_NAME_SEPARATOR "%s", intern_text(&names, ++shown));
    if (shown < count)
        buffer_add_text(name, MERGED_NAME_SEPARATOR "others");
    intern_free(&names);
    return count > 1;
}
