/*
 * A line of a call graph stands for a set of tree nodes: all the places where that chain of calls
 * occurs. Its branches are the nodes next to those, grouped by function.
 */
#include "format/report/report_text.h"

#include "base/text.h"
#include "base/units.h"

enum {
    MOST_LINES = 400,
    MARGIN = 12,
};

struct place {
    function_id function;
    node_id node;
    uint64_t weight;
};

struct branch {
    size_t first; /* its places */
    size_t count;
    uint64_t weight;
    size_t indent;  /* the length of the prefix of the line above it */
    bool is_last;   /* of its siblings */
    bool continues; /* the only branch, with all of the weight: printed without a fork */
};

struct printer {
    FILE *out;
    const struct profile *profile;
    const struct tree_node *nodes;
    const struct call_graph_style *style;
    VEC(struct place) places;
    VEC(struct branch) branches; /* still to print, the next one last */
    struct buffer prefix;
};

static int compare_places(const void *first, const void *second)
{
    return COMPARE(((const struct place *)first)->function,
                   ((const struct place *)second)->function);
}

static int compare_branches(const void *first, const void *second)
{
    const struct branch *a = first;
    const struct branch *b = second;
    return a->weight != b->weight ? COMPARE(a->weight, b->weight) : COMPARE(b->first, a->first);
}

static void add_place(struct printer *printer, node_id node, uint64_t weight)
{
    VEC_PUSH(&printer->places, (struct place){printer->nodes[node].function, node, weight});
}

static void add_next_places(struct printer *printer, struct place place)
{
    const struct tree_node *node = &printer->nodes[place.node];
    if (printer->style->upward && node->parent != 0)
        add_place(printer, node->parent, place.weight);
    if (printer->style->upward)
        return;
    for (node_id child = node->first_child; child != 0; child = printer->nodes[child].next_sibling)
        add_place(printer, child, printer->nodes[child].cost.total);
}

static void fork_branch(struct printer *printer, const struct branch *from)
{
    size_t first_branch = printer->branches.count;
    size_t at = printer->places.count = from->first + from->count;
    VEC_EACH (waiting, &printer->branches)
        at = printer->places.count = MAX(at, waiting->first + waiting->count);
    for (size_t i = 0; i < from->count; i++)
        add_next_places(printer, printer->places.items[from->first + i]);
    if (at == printer->places.count)
        return;
    struct place *places = printer->places.items;
    vec_sort(places + at, printer->places.count - at, sizeof *places, compare_places);
    while (at < printer->places.count) {
        struct branch branch = {.first = at, .indent = printer->prefix.size};
        for (; at < printer->places.count && places[at].function == places[branch.first].function;
             at++)
            branch.weight += places[at].weight;
        branch.count = at - branch.first;
        branch.continues = branch.weight == from->weight && printer->prefix.size > 0;
        if (branch.weight > 0 &&
            units_percent(branch.weight, printer->style->whole) >= printer->style->smallest_percent)
            VEC_PUSH(&printer->branches, branch);
    }
    if (first_branch == printer->branches.count)
        return;
    struct branch *added = &printer->branches.items[first_branch];
    vec_sort(added, printer->branches.count - first_branch, sizeof *added, compare_branches);
    added->is_last = true;
}

static void print_branch(struct printer *printer, const struct branch *branch)
{
    printer->prefix.size = branch->indent;
    fprintf(printer->out, "%*s%s", MARGIN, "", buffer_text(&printer->prefix));
    if (branch->continues) {
        fprintf(printer->out, "%8s", "");
    } else {
        fprintf(printer->out, "%c--%7.2f%% ", branch->is_last ? '`' : '|',
                units_percent(branch->weight, printer->style->whole));
        buffer_add_text(&printer->prefix, branch->is_last ? "    " : "|   ");
    }
    function_id function = printer->places.items[branch->first].function;
    text_write_safe(printer->out, profile_function(printer->profile, function)->name);
    fputc('\n', printer->out);
}

/* Under recursion only the outermost call is a start, so that each sample counts once. */
static void find_starts(struct printer *printer, size_t count, function_id function)
{
    bool by_self = printer->style->upward && printer->style->self_only;
    bool *is_inside = xcalloc(count, sizeof *is_inside);
    for (node_id id = 0; id < count; id++) {
        const struct tree_node *node = &printer->nodes[id];
        if (node->function == function && (by_self || !is_inside[node->parent]))
            add_place(printer, id, by_self ? node->cost.self : node->cost.total);
        is_inside[id] = is_inside[node->parent] || node->function == function;
    }
    free(is_inside);
}

void report_print_call_graph(FILE *out, struct analysis *analysis, function_id function,
                             const struct call_graph_style *style)
{
    struct tree tree = analysis_tree(analysis);
    struct printer printer = {out, analysis_profile(analysis), tree.nodes, style};
    find_starts(&printer, tree.count, function);
    fork_branch(&printer, &(struct branch){.count = printer.places.count});
    size_t lines = 0;
    for (; printer.branches.count > 0 && lines < MOST_LINES; lines++) {
        struct branch branch = printer.branches.items[--printer.branches.count];
        print_branch(&printer, &branch);
        fork_branch(&printer, &branch);
    }
    if (printer.branches.count > 0)
        fprintf(out, "%*s(cut after %d lines; raise --percent-limit)\n", MARGIN, "", MOST_LINES);
    if (lines > 0)
        fputc('\n', out);
    VEC_FREE(&printer.places);
    VEC_FREE(&printer.branches);
    buffer_free(&printer.prefix);
}
