#include "profile/annotate/annotation_parts.h"

#include "base/containers/bisect.h"
#include "base/text.h"
#include "binary/elf/demangle.h"
#include "binary/elf/short_name.h"

#include <stdarg.h>
#include <string.h>

const char *annotator_text(struct annotator *annotator, const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return intern_string(&annotator->annotation->texts, text);
}

struct listing_row annotator_row(struct annotator *annotator, enum listing_kind kind)
{
    const char *none = intern_string(&annotator->annotation->texts, "");
    return (struct listing_row){.kind = kind, .text = none, .file = none, .inlined = none};
}

void annotator_charge(struct annotator *annotator, listing *rows)
{
    const struct sites *sites = &annotator->sites;
    struct cost *costs = xcalloc(rows->count + 1, sizeof *costs);
    uint64_t *callee_weights = xcalloc(rows->count + 1, sizeof *callee_weights);
    sites_sum(sites, annotator->row_of_site, costs, rows->count);
    for (size_t i = 0; i < rows->count; i++)
        rows->items[i].cost = costs[i];
    for (size_t i = 0; i < sites->list.count; i++) {
        const struct code_site *site = &sites->list.items[i];
        size_t row = annotator->row_of_site[i];
        if (row < rows->count && site->callee != 0 && site->callee_weight >= callee_weights[row]) {
            rows->items[row].callee = site->callee;
            rows->items[row].recurses = site->callee == annotator->annotation->function;
            callee_weights[row] = site->callee_weight;
        }
    }
    free(callee_weights);
    free(costs);
}

void annotation_update(struct annotation *annotation, struct profile *profile,
                       const struct query *query, function_id function,
                       const struct annotation_options *options)
{
    annotation->function = function;
    annotation->source.count = annotation->code.count = annotation->notes.count = 0;
    intern_free(&annotation->texts);
    struct annotator annotator = {.annotation = annotation, .profile = profile, .options = options};
    sites_collect(&annotator.sites, profile, query, function);
    annotation->cost = annotator.sites.cost;
    annotator.row_of_site = xcalloc(annotator.sites.list.count + 1, sizeof(size_t));
    if (annotator.sites.list.count > 0) {
        annotator_list_code(&annotator);
        annotator_list_source(&annotator);
    }
    free(annotator.row_of_site);
    sites_free(&annotator.sites);
    buffer_free(&annotator.scratch);
}

void annotation_free(struct annotation *annotation)
{
    annotation_close_file(annotation);
    VEC_FREE(&annotation->source);
    VEC_FREE(&annotation->code);
    VEC_FREE(&annotation->notes);
    intern_free(&annotation->texts);
    *annotation = (struct annotation){0};
}

/* The cost under a recursive call is that of the function's other rows over again. */
static uint64_t heat(const struct listing_row *row)
{
    return row->recurses ? row->cost.self : row->cost.total;
}

static bool is_hotter(const listing *rows, size_t first, size_t second)
{
    const struct listing_row *one = &rows->items[first], *other = &rows->items[second];
    if (heat(one) != heat(other))
        return heat(one) > heat(other);
    return one->cost.self != other->cost.self ? one->cost.self > other->cost.self : first < second;
}

size_t listing_next_hottest(const listing *rows, size_t from, bool backwards)
{
    bool from_top = from >= rows->count || rows->items[from].cost.total == 0;
    backwards = backwards && !from_top;
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < rows->count; i++) {
        bool is_nowhere = rows->items[i].kind == LISTING_LINE && rows->items[i].line == 0;
        if (rows->items[i].cost.total == 0 || is_nowhere || i == from ||
            (!from_top && is_hotter(rows, i, from) != backwards))
            continue;
        if (best == SIZE_MAX || is_hotter(rows, i, best) != backwards)
            best = i;
    }
    return best;
}

size_t listing_find_line(const listing *rows, const struct listing_row *like)
{
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < rows->count && like->line != 0; i++)
        if (rows->items[i].line == like->line && rows->items[i].file == like->file &&
            (best == SIZE_MAX || is_hotter(rows, i, best)))
            best = i;
    return best;
}

/* Headings and gaps have the address of the instruction after them, and no size. */
size_t listing_find_address(const listing *code, uint64_t address)
{
    size_t above = VEC_BISECT(code, address, address);
    bool holds =
        above > 0 && address - code->items[above - 1].address < code->items[above - 1].size;
    return holds ? above - 1 : SIZE_MAX;
}

/* Higher is closer; 0 if `function` does not go by `name` at all. */
static int closeness(const char *function, const char *name)
{
    if (strcmp(function, name) == 0)
        return 3;
    if (short_name_matches(name, function))
        return 2;
    char *in_scope = xasprintf("*::%s", name);
    char *in_package = xasprintf("*.%s", name);
    bool matches =
        short_name_matches(in_scope, function) || short_name_matches(in_package, function);
    free(in_scope);
    free(in_package);
    return matches;
}

static const struct table_row *closest_row(struct table table, const char *name, size_t *rivals)
{
    const struct table_row *best = NULL;
    int best_closeness = 1;
    for (const struct table_row *row = table.rows; row < table.rows + table.count; row++) {
        int row_closeness = row->function != 0 ? closeness(row->name, name) : 0;
        if (row_closeness < best_closeness)
            continue;
        bool is_rival = best && row_closeness == best_closeness;
        *rivals = is_rival ? *rivals + 1 : 0;
        if (!is_rival || row->cost.total > best->cost.total)
            best = row;
        best_closeness = row_closeness;
    }
    return best;
}

static void explain_miss(struct table table, const char *name, struct error *error)
{
    const char *guess = NULL;
    for (size_t i = 0; i < table.count && !guess; i++)
        if (strcasestr(table.rows[i].name, name) || text_distance(table.rows[i].name, name) <= 2)
            guess = table.rows[i].name;
    if (guess)
        error_set(error, ERROR_FAILURE,
                  "no samples in a function called %.200s; did you mean %.200s?", name, guess);
    else
        error_set(
            error, ERROR_FAILURE,
            "no samples in a function called %.200s; `stacktop report` lists those that have some",
            name);
}

function_id annotation_find_function(struct profile *profile, const struct query *query,
                                     const char *name, size_t *rivals, struct error *error)
{
    if (query_event(query, profile, error) == 0)
        return 0;
    struct query by_function = *query;
    by_function.group = 0;
    by_function.hide_inlined = false;
    struct analysis *analysis = analysis_new(profile);
    analysis_update(analysis, &by_function);
    struct table table = analysis_table(analysis);
    *rivals = 0;
    const struct table_row *row = closest_row(table, name, rivals);
    struct buffer plain = {0};
    demangle_function(&plain, name);
    if (!row)
        row = closest_row(table, buffer_text(&plain), rivals);
    if (!row)
        explain_miss(table, name, error);
    function_id function = row ? row->function : 0;
    buffer_free(&plain);
    analysis_free(analysis);
    return function;
}
