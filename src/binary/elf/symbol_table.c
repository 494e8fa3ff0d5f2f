#include "binary/elf/symbol_table.h"

#include "base/containers/bisect.h"
#include "base/text.h"
#include "binary/elf/demangle.h"
#include "binary/elf/short_name.h"

#include <fnmatch.h>

enum {
    /* How many symbols to step back over in search of one that encloses them. */
    MOST_NESTED_SYMBOLS = 16
};

void symbol_table_add(struct symbol_table *table, struct symbol symbol)
{
    symbol.name = arena_strdup(&table->names, symbol.name);
    VEC_PUSH(&table->symbols, symbol);
}

/* Lower is more public: `write` before `__write` before the local `__GI___libc_write`. */
static unsigned obscurity(const struct symbol *symbol)
{
    bool mangled = text_starts_with(symbol->name, "_Z") || text_starts_with(symbol->name, "_R");
    /* The vdso's bare `clock_gettime` would look like the C library's calling itself. */
    unsigned underscores = mangled || text_starts_with(symbol->name, "__vdso_")
                               ? 0
                               : (unsigned)MIN(strspn(symbol->name, "_"), 3);
    unsigned rank = (symbol->flags & SYMBOL_SIZE_IS_GUESSED) != 0;
    rank = rank * 2 + ((symbol->flags & SYMBOL_IS_LOCAL) != 0);
    rank = rank * 4 + underscores;
    rank = rank * 2 + ((symbol->flags & SYMBOL_IS_OLD_VERSION) != 0);
    return rank * 2 + ((symbol->flags & SYMBOL_IS_WEAK) != 0);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *first = left, *second = right;
    if (first->address != second->address)
        return COMPARE(first->address, second->address);
    int order = COMPARE(obscurity(first), obscurity(second));
    if (order == 0)
        order = COMPARE(strlen(first->name), strlen(second->name));
    return order != 0 ? order : strcmp(first->name, second->name);
}

/* Drops repeats, and the labels without a size that lie inside a function. */
static void drop_needless(struct symbol_table *table)
{
    size_t kept = 0;
    const struct symbol *sized = NULL;
    VEC_EACH (symbol, &table->symbols) {
        const struct symbol *previous = kept > 0 ? &table->symbols.items[kept - 1] : NULL;
        bool guessed = symbol->flags & SYMBOL_SIZE_IS_GUESSED;
        if (previous && previous->address == symbol->address &&
            strcmp(previous->name, symbol->name) == 0)
            continue;
        if (guessed && sized && symbol->address > sized->address &&
            symbol->address - sized->address < sized->size)
            continue;
        table->symbols.items[kept] = *symbol;
        if (!guessed && (!sized || symbol->address + symbol->size > sized->address + sized->size))
            sized = &table->symbols.items[kept];
        kept++;
    }
    table->symbols.count = kept;
}

static void end_guessed_sizes(struct symbol_table *table)
{
    const struct symbol *next = NULL;
    for (size_t i = table->symbols.count; i-- > 0;) {
        struct symbol *symbol = &table->symbols.items[i];
        if (i + 1 < table->symbols.count && symbol[1].address > symbol->address)
            next = symbol + 1;
        if (next && (symbol->flags & SYMBOL_SIZE_IS_GUESSED))
            symbol->size = (uint32_t)MIN(symbol->size, next->address - symbol->address);
    }
}

/* Orders each run of aliases. False if addresses are out of order, as kallsyms' seldom are. */
static bool order_aliases(struct symbol_table *table)
{
    struct symbol *symbols = table->symbols.items;
    for (size_t start = 0, end = 1; end <= table->symbols.count; end++) {
        if (end < table->symbols.count && symbols[end].address < symbols[start].address)
            return false;
        if (end < table->symbols.count && symbols[end].address == symbols[start].address)
            continue;
        if (end - start > 1)
            qsort(symbols + start, end - start, sizeof *symbols, compare_symbols);
        start = end;
    }
    return true;
}

void symbol_table_sort(struct symbol_table *table)
{
    if (!order_aliases(table))
        VEC_SORT(&table->symbols, compare_symbols);
    drop_needless(table);
    end_guessed_sizes(table);
}

const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address)
{
    size_t end = VEC_BISECT(&table->symbols, address, address);
    for (unsigned step = 0; end > 0 && step < MOST_NESTED_SYMBOLS; step++) {
        uint64_t start = table->symbols.items[end - 1].address;
        /* Of aliases, the first is the public one. */
        if (--end > 0 && table->symbols.items[end - 1].address == start)
            end = start > 0 ? VEC_BISECT(&table->symbols, address, start - 1) : 0;
        if (address - start < table->symbols.items[end].size)
            return &table->symbols.items[end];
    }
    return NULL;
}

void symbol_table_add_name(const struct symbol_table *table, const struct symbol *symbol,
                           struct buffer *out)
{
    if (table->is_go && text_ends_with(symbol->name, ".abi0"))
        buffer_add(out, symbol->name, strlen(symbol->name) - strlen(".abi0"));
    else if (table->is_go || symbol->kind == SYMBOL_DATA)
        demangle(out, symbol->name);
    else
        demangle_function(out, symbol->name);
}

static bool symbol_matches_pattern(const struct symbol_table *table, const struct symbol *symbol,
                                   const char *pattern, struct buffer *whole)
{
    bool matches = fnmatch(pattern, symbol->name, 0) == 0;
    if (!table->is_go && demangle_is_fragment(symbol->name))
        return matches && demangle_is_fragment(pattern);
    whole->size = 0;
    symbol_table_add_name(table, symbol, whole);
    return matches || short_name_matches(pattern, buffer_text(whole));
}

void symbol_table_find(const struct symbol_table *table, const char *pattern, unsigned kinds,
                       symbol_matches *matches)
{
    struct buffer whole = {0};
    const struct symbol *last = NULL;
    VEC_EACH (symbol, &table->symbols) {
        if (!(symbol->kind & kinds) || (last && last->address == symbol->address))
            continue;
        if (symbol_matches_pattern(table, symbol, pattern, &whole)) {
            VEC_PUSH(matches, symbol);
            last = symbol;
        }
    }
    buffer_free(&whole);
}

size_t symbol_table_bytes(const struct symbol_table *table)
{
    return table->symbols.capacity * sizeof(struct symbol) + table->names.bytes;
}

void symbol_table_free(struct symbol_table *table)
{
    VEC_FREE(&table->symbols);
    arena_free(&table->names);
    *table = (struct symbol_table){0};
}
