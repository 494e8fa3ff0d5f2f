#include "profile/query/own_changes.h"

#include "profile/query/owners.h"

#include <math.h>

/* Where noise cannot be told, a change must be this much of the whole. */
#define SMALLEST_UNTESTED_SHARE 0.005

struct candidate {
    size_t row;
    bool leads;
    double owned;
    double total;
};

/* The change in self weight that each function would have under --mine. Functions match by name. */
struct owned_changes {
    struct map index_of_name;
    VEC(double) amounts;
};

static double *owned_change(struct owned_changes *owned, struct analysis *after,
                            function_id function)
{
    const char *name = profile_function(analysis_profile(after), function)->name;
    size_t index = map_index(&owned->index_of_name, (uintptr_t)name, 0, owned->amounts.count);
    VEC_EXTEND(&owned->amounts, index + 1);
    return &owned->amounts.items[index];
}

static void add_up(struct owned_changes *owned, struct compared_tree compared,
                   struct analysis *after)
{
    function_id *owners = xcalloc(compared.tree.count, sizeof *owners);
    for (node_id id = 1; id < compared.tree.count; id++) {
        const struct tree_node *node = &compared.tree.nodes[id];
        bool is_own = origin_is_own(analysis_origin(after, node->function));
        owners[id] = is_own ? node->function : owners[node->parent];
        if (owners[id] != 0)
            *owned_change(owned, after, owners[id]) += change_amount(&compared.changes[id].self);
    }
    free(owners);
}

static bool stands_out(const struct change *change, const struct change *whole)
{
    if (change->significance != CHANGE_UNKNOWN)
        return change->significance == CHANGE_SIGNIFICANT;
    return fabs(change_amount(change)) >
           SMALLEST_UNTESTED_SHARE * (double)MAX(whole->before, whole->after);
}

static int leaders_first(const void *first, const void *second)
{
    const struct candidate *a = first;
    const struct candidate *b = second;
    int order = COMPARE(b->leads, a->leads);
    order = order ? order : COMPARE(b->owned, a->owned);
    order = order ? order : COMPARE(b->total, a->total);
    return order ? order : COMPARE(a->row, b->row);
}

size_t *own_changes_first(struct comparison *comparison, struct analysis *after, size_t *leaders)
{
    struct compared_table compared = comparison_table(comparison);
    const struct change *whole = &comparison_totals(comparison)->weight;
    struct owned_changes owned = {0};
    add_up(&owned, comparison_tree(comparison, false), after);
    VEC(struct candidate) candidates = {0};
    *leaders = 0;
    for (size_t row = 0; row < compared.table.count; row++) {
        const struct cost_change *change = &compared.changes[row];
        function_id function = compared.table.rows[row].function;
        struct candidate candidate = {row};
        if ((stands_out(&change->total, whole) || stands_out(&change->self, whole)) &&
            origin_is_own(analysis_origin(after, function)))
            candidate = (struct candidate){row, true, fabs(*owned_change(&owned, after, function)),
                                           fabs(change_amount(&change->total))};
        *leaders += candidate.leads;
        VEC_PUSH(&candidates, candidate);
    }
    VEC_SORT(&candidates, leaders_first);
    size_t *order = xcalloc(candidates.count + 1, sizeof *order);
    for (size_t place = 0; place < candidates.count; place++)
        order[place] = candidates.items[place].row;
    VEC_FREE(&candidates);
    VEC_FREE(&owned.amounts);
    map_free(&owned.index_of_name);
    return order;
}
