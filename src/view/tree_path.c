#include "view/tree_path.h"

#include "base/containers/map.h"

void tree_path_set(struct tree_path *path, struct tree tree, node_id node)
{
    size_t depth = 0;
    for (node_id at = node; at != 0; at = tree.nodes[at].parent)
        depth++;
    VEC_RESERVE(&path->frames, depth);
    path->frames.count = depth;
    for (node_id at = node; at != 0; at = tree.nodes[at].parent)
        path->frames.items[--depth] =
            (struct path_frame){tree.nodes[at].key, tree.nodes[at].function};
}

static node_id find_child(struct tree tree, node_id parent, struct path_frame frame)
{
    node_id alike = 0;
    for (node_id at = tree.nodes[parent].first_child; at != 0; at = tree.nodes[at].next_sibling) {
        if (tree.nodes[at].key == frame.key)
            return at;
        if (alike == 0 && tree.nodes[at].function == frame.function)
            alike = at;
    }
    return alike;
}

/* Below `top`, the heaviest node of the latest function, from `first` on, that is there at all. */
static node_id find_elsewhere(const struct tree_path *path, size_t first, struct tree tree,
                              node_id top)
{
    struct map places = {0};
    for (size_t i = first; i < path->frames.count; i++)
        map_put(&places, path->frames.items[i].function, 0, (uint32_t)i + 1);
    node_id best = top;
    uint32_t best_place = 0;
    for (node_id at = top; (at = tree_next(tree, at, top, true)) != top;) {
        uint32_t place = map_get(&places, tree.nodes[at].function, 0);
        bool heavier = tree.nodes[at].cost.total > tree.nodes[best].cost.total;
        if (place > best_place || (place > 0 && place == best_place && heavier)) {
            best = at;
            best_place = place;
        }
    }
    map_free(&places);
    return best;
}

node_id tree_path_find(const struct tree_path *path, struct tree tree)
{
    node_id node = 0;
    size_t followed = 0;
    for (size_t i = 0; i < path->frames.count; i++) {
        node_id child = find_child(tree, node, path->frames.items[i]);
        if (child != 0) {
            node = child;
            followed = i + 1;
        }
    }
    return followed < path->frames.count ? find_elsewhere(path, followed, tree, node) : node;
}

void tree_path_free(struct tree_path *path)
{
    VEC_FREE(&path->frames);
}

bool tree_is_within(struct tree tree, node_id node, node_id top)
{
    while (node > top)
        node = tree.nodes[node].parent;
    return node == top;
}

node_id tree_next(struct tree tree, node_id node, node_id top, bool descend)
{
    if (descend && tree.nodes[node].first_child != 0)
        return tree.nodes[node].first_child;
    while (node != top && tree.nodes[node].next_sibling == 0)
        node = tree.nodes[node].parent;
    return node == top ? top : tree.nodes[node].next_sibling;
}

node_id tree_heaviest(struct tree tree, node_id top, function_id function)
{
    node_id best = top;
    uint64_t most = 0;
    if (tree.nodes[top].function == function)
        return top;
    for (node_id at = tree_next(tree, top, top, true); at != top;) {
        const struct tree_node *node = &tree.nodes[at];
        if (node->function == function && (best == top || node->cost.total > most)) {
            best = at;
            most = node->cost.total;
        }
        at = tree_next(tree, at, top, best == top || node->cost.total > most);
    }
    return best;
}

node_id tree_hottest(struct tree tree, node_id node)
{
    const struct tree_node *nodes = tree.nodes;
    node_id child = nodes[node].first_child;
    if (child == 0 || nodes[child].cost.total < nodes[node].cost.self)
        return node;
    uint64_t least = nodes[child].cost.total / 3; /* many small losses are a split too */
    do {
        node = child;
        child = nodes[node].first_child;
    } while (child != 0 && nodes[child].cost.total > MAX(nodes[node].cost.total / 2, least));
    return node;
}
