#include "view/views/edge_changes.h"

#include "base/containers/map.h"
#include "view/views/tree_path.h"

#include <math.h>

enum role_in_call {
    AS_CALLER,
    AS_CALLEE,
    AS_ITSELF,
};

struct walk {
    struct compared_tree compared;
    struct map places;    /* (function, role) to a place in its list, from 1 */
    struct map outermost; /* (function, role) to the node that was last counted for it */
    node_id *path;        /* by depth: the nodes above the one that is visited */
};

static void add_change(struct change *sum, const struct change *more)
{
    if (more->before == 0 && more->after == 0)
        return;
    sum->significance = sum->before == 0 && sum->after == 0 ? more->significance : CHANGE_UNKNOWN;
    sum->before += more->before;
    sum->after += more->after;
    sum->before_samples += more->before_samples;
    sum->after_samples += more->after_samples;
}

/* False inside a recursion, whose outermost call already holds the cost of the others. */
static bool is_first_in_stack(struct walk *walk, node_id node, function_id function,
                              enum role_in_call role)
{
    const struct tree_node *nodes = walk->compared.tree.nodes;
    node_id last = map_get(&walk->outermost, function, role);
    if (last != 0 && nodes[last].depth < nodes[node].depth && walk->path[nodes[last].depth] == last)
        return false;
    map_put(&walk->outermost, function, role, node);
    return true;
}

static void count_call(struct walk *walk, edge_change_vec *edges, node_id node,
                       const struct tree_node *other, enum role_in_call role)
{
    if (!is_first_in_stack(walk, node, other->function, role))
        return;
    if (map_get(&walk->places, other->function, role) == 0) {
        VEC_PUSH(edges, (struct edge_change){other->function, other->flags});
        map_put(&walk->places, other->function, role, (uint32_t)edges->count);
    }
    add_change(&edges->items[map_get(&walk->places, other->function, role) - 1].change,
               &walk->compared.changes[node].total);
}

static int compare_edges(const void *first, const void *second)
{
    const struct edge_change *a = first;
    const struct edge_change *b = second;
    int order = COMPARE(fabs(change_amount(&b->change)), fabs(change_amount(&a->change)));
    return order ? order : COMPARE(a->function, b->function);
}

void edge_changes_find(struct edge_changes *out, struct compared_tree tree, function_id function)
{
    struct walk walk = {tree, .path = xcalloc(tree.tree.count + 1, sizeof(node_id))};
    out->cost = (struct cost_change){0};
    out->callers.count = out->callees.count = 0;
    for (node_id id = 0; (id = tree_next(tree.tree, id, 0, true)) != 0;) {
        const struct tree_node *node = &tree.tree.nodes[id];
        const struct tree_node *parent = &tree.tree.nodes[node->parent];
        walk.path[node->depth] = id;
        if (parent->function == function)
            count_call(&walk, &out->callees, id, node, AS_CALLEE);
        if (node->function != function)
            continue;
        if (node->parent != 0)
            count_call(&walk, &out->callers, id, parent, AS_CALLER);
        if (is_first_in_stack(&walk, id, function, AS_ITSELF))
            add_change(&out->cost.total, &tree.changes[id].total);
        add_change(&out->cost.self, &tree.changes[id].self);
    }
    VEC_SORT(&out->callers, compare_edges);
    VEC_SORT(&out->callees, compare_edges);
    map_free(&walk.places);
    map_free(&walk.outermost);
    free(walk.path);
}

void edge_changes_free(struct edge_changes *changes)
{
    VEC_FREE(&changes->callers);
    VEC_FREE(&changes->callees);
}
