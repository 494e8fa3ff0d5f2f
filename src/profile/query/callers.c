#include "profile/query/callers.h"

#include "profile/query/analysis_internal.h"

/* The callers, or the callees, as they are collected. */
struct side {
    call_edge_vec *edges;
    struct map numbers;
    VEC(uint32_t) open; /* by edge: how often it occurs on the path being walked */
};

static size_t edge_index(struct side *side, function_id other, uint32_t flags)
{
    size_t at = map_index(&side->numbers, other, 0, side->edges->count);
    if (at == side->edges->count) {
        VEC_PUSH(side->edges, (struct call_edge){other, flags});
        VEC_PUSH(&side->open, 0);
    }
    side->edges->items[at].flags &= flags | ~(uint32_t)FRAME_INLINED;
    return at;
}

static void cross(struct side *side, const struct tree_node *other, const struct tree_node *callee,
                  bool entering)
{
    uint32_t flags = (other->flags & ~(uint32_t)FRAME_INLINED) | (callee->flags & FRAME_INLINED);
    size_t index = edge_index(side, other->function, flags);
    if (!entering) {
        side->open.items[index]--;
    } else if (side->open.items[index]++ == 0) {
        side->edges->items[index].weight += callee->cost.total;
        side->edges->items[index].samples += callee->cost.total_samples;
    }
}

struct walk {
    const struct tree_node *nodes;
    function_id chosen;
    struct side callers;
    struct side callees;
};

static void pass(struct walk *walk, node_id id, bool entering)
{
    const struct tree_node *node = &walk->nodes[id];
    const struct tree_node *parent = &walk->nodes[node->parent];
    if (node->parent == 0)
        return;
    if (node->function == walk->chosen)
        cross(&walk->callers, parent, node, entering);
    if (parent->function == walk->chosen)
        cross(&walk->callees, node, node, entering);
}

static void walk_tree(struct walk *walk)
{
    const struct tree_node *nodes = walk->nodes;
    for (node_id at = nodes[0].first_child; at != 0;) {
        pass(walk, at, true);
        if (nodes[at].first_child != 0) {
            at = nodes[at].first_child;
            continue;
        }
        for (; at != 0 && nodes[at].next_sibling == 0; at = nodes[at].parent)
            pass(walk, at, false);
        if (at != 0)
            pass(walk, at, false);
        at = nodes[at].next_sibling;
    }
}

static void add_link(struct side *side, const struct analysis *analysis, function_id other,
                     const struct graph_link *link)
{
    struct call_edge edge = {other, profile_function(analysis->profile, other)->flags,
                             .weight = link->weight, .calls = link->calls};
    /* Nested recursive calls are each charged in full, which can exceed the whole. */
    edge.weight = MIN(edge.weight, analysis->totals.weight);
    VEC_PUSH(side->edges, edge);
}

static void read_graph(struct walk *walk, const struct analysis *analysis, struct cost *cost)
{
    const struct graph *graph = &analysis->profile->events.items[analysis->selector.event].graph;
    VEC_EACH (link, &graph->links) {
        if (link->callee == walk->chosen)
            add_link(&walk->callers, analysis, link->caller, link);
        if (link->caller == walk->chosen)
            add_link(&walk->callees, analysis, link->callee, link);
    }
    if (walk->chosen < graph->totals.count && graph->totals.items[walk->chosen] > 0)
        cost->total = MIN(graph->totals.items[walk->chosen], analysis->totals.weight);
}

static int compare_edges(const void *first, const void *second)
{
    const struct call_edge *a = first;
    const struct call_edge *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->function, b->function);
}

static void finish(struct side *side)
{
    VEC_SORT(side->edges, compare_edges);
    map_free(&side->numbers);
    VEC_FREE(&side->open);
}

static bool is_chosen(void *context, function_id function)
{
    const struct walk *walk = context;
    return function == walk->chosen;
}

void analysis_neighbours(struct analysis *analysis, function_id function, struct neighbours *out)
{
    struct tree tree = analysis_tree(analysis);
    struct walk walk = {tree.nodes, function, {&out->callers}, {&out->callees}};
    out->callers.count = out->callees.count = 0;
    out->cost = tree_matched(tree, is_chosen, &walk);
    out->inferred = analysis->totals.inferred && !analysis->has_exact_graph;
    if (analysis->has_exact_graph)
        read_graph(&walk, analysis, &out->cost);
    else
        walk_tree(&walk);
    finish(&walk.callers);
    finish(&walk.callees);
}

const struct graph_link *analysis_exact_calls(const struct analysis *analysis, size_t *count)
{
    const struct graph *graph = &analysis->profile->events.items[analysis->selector.event].graph;
    *count = analysis->has_exact_graph ? graph->links.count : 0;
    return analysis->has_exact_graph ? graph->links.items : NULL;
}

void neighbours_free(struct neighbours *neighbours)
{
    VEC_FREE(&neighbours->callers);
    VEC_FREE(&neighbours->callees);
}
