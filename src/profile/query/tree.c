#include "profile/query/analysis_internal.h"

struct ranked_node {
    uint64_t weight;
    const char *name;
    node_id node;
};

typedef VEC(struct ranked_node) ranking;

static int compare_ranked(const void *first, const void *second)
{
    const struct ranked_node *a = first;
    const struct ranked_node *b = second;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    int order = a->name == b->name ? 0 : strcmp(a->name, b->name);
    return order != 0 ? order : COMPARE(a->node, b->node);
}

/* Most nodes have a handful of children, for which qsort() costs more than it saves. */
static void sort_ranking(ranking *nodes)
{
    if (nodes->count > 12) {
        VEC_SORT(nodes, compare_ranked);
        return;
    }
    for (size_t i = 1; i < nodes->count; i++) {
        struct ranked_node moving = nodes->items[i];
        size_t at = i;
        for (; at > 0 && compare_ranked(&moving, &nodes->items[at - 1]) < 0; at--)
            nodes->items[at] = nodes->items[at - 1];
        nodes->items[at] = moving;
    }
}

static void sort_children(struct tree_node *nodes, node_id node, const struct profile *profile,
                          ranking *children)
{
    node_id *link = &nodes[node].first_child;
    if (*link == 0 || nodes[*link].next_sibling == 0)
        return;
    children->count = 0;
    for (node_id child = *link; child != 0; child = nodes[child].next_sibling) {
        const char *name = profile->catalogue.functions.items[nodes[child].function].name;
        VEC_PUSH(children, (struct ranked_node){nodes[child].cost.total, name, child});
    }
    sort_ranking(children);
    VEC_EACH (child, children) {
        *link = child->node;
        link = &nodes[child->node].next_sibling;
    }
    *link = 0;
}

/* A node can straddle two cache lines. */
static void prefetch_node(const struct tree_node *node)
{
    __builtin_prefetch(node, 1);
    __builtin_prefetch(&node->cost.total_samples, 1);
}

/* One falling pass does it all, as a large tree is slow to pass over: children come first. */
static void link_nodes(struct tree_node *nodes, size_t count, const struct profile *profile,
                       bool sums_totals)
{
    ranking children = {0};
    for (node_id node = (node_id)count - 1; node > 0; node--) {
        const struct tree_node *soon = &nodes[node - MIN(node, TRIE_LOOKAHEAD)];
        prefetch_node(&nodes[soon->parent]);
        prefetch_node(&nodes[soon->first_child]);
        sort_children(nodes, node, profile, &children);
        struct tree_node *parent = &nodes[nodes[node].parent];
        nodes[node].next_sibling = parent->first_child;
        parent->first_child = node;
        if (sums_totals) {
            parent->cost.total += nodes[node].cost.total;
            parent->cost.total_samples += nodes[node].cost.total_samples;
        }
    }
    sort_children(nodes, 0, profile, &children);
    VEC_FREE(&children);
}

void tree_link(struct tree_node *nodes, size_t count, const struct profile *profile)
{
    link_nodes(nodes, count, profile, false);
}

uint64_t tree_child_key(uint64_t parent_key, function_label label)
{
    return hash_pair(parent_key, label);
}

/* Sets the id of each path that has weight at or below it to 1, and counts them and the root. */
static size_t mark_used(node_id *ids, const struct trie *trie, const struct amount *self)
{
    size_t count = 1;
    for (size_t at = trie->nodes.count - 1; at > 0; at--) {
        __builtin_prefetch(&ids[trie_parent_behind(trie, at)], 1);
        if (ids[at] != 0 || !amount_is_zero(self[at])) {
            ids[at] = ids[trie->nodes.items[at].parent] = 1;
            count++;
        }
    }
    return count;
}

void tree_build(struct built_tree *tree, const struct profile *profile, const struct trie *trie,
                const struct amount *self)
{
    const struct trie_node *paths = trie->nodes.items;
    node_id *ids = xcalloc(trie->nodes.count, sizeof *ids);
    size_t count = mark_used(ids, trie, self);
    VEC_RESERVE(&tree->nodes, count);
    struct tree_node *nodes = tree->nodes.items;
    nodes[0] = (struct tree_node){0};
    ids[0] = 0;
    node_id next = 1;
    for (size_t at = 1; at < trie->nodes.count; at++) {
        __builtin_prefetch(&ids[trie_parent_ahead(trie, at + TRIE_LOOKAHEAD)]);
        prefetch_node(&nodes[ids[trie_parent_ahead(trie, at)]]);
        if (ids[at] == 0)
            continue;
        node_id parent = ids[paths[at].parent];
        ids[at] = next;
        nodes[next++] = (struct tree_node){
            .key = tree_child_key(nodes[parent].key, paths[at].label),
            .parent = parent,
            .function = label_function(paths[at].label),
            .depth = nodes[parent].depth + 1,
            .flags = label_flags(profile, paths[at].label),
            .cost = {self[at].weight, self[at].weight, self[at].count, self[at].count},
        };
    }
    free(ids);
    tree->nodes.count = count;
    link_nodes(nodes, count, profile, true);
}

function_label tree_marker_label(struct profile *profile, const char *name, uint32_t flags)
{
    struct function marker = {name, "", "", FRAME_MARKER | flags};
    return label_of(catalogue_function(&profile->catalogue, marker), false);
}

static void graft_under_threads(struct analysis *analysis, struct grafter *grafter)
{
    const struct thread_share *current = NULL;
    VEC_EACH (path, &analysis->thread_paths) {
        if (current != &analysis->shares.items[path->share]) {
            current = &analysis->shares.items[path->share];
            uint32_t root = 0;
            if (*current->thread.name)
                root = trie_child(
                    &grafter->into->trie, 0,
                    tree_marker_label(analysis->profile, current->thread.name, FRAME_THREAD));
            grafter_start(grafter, root);
        }
        grafter_add(grafter, path->node, path->amount);
    }
}

static void graft_without_lines(struct analysis *analysis, struct grafter *grafter)
{
    grafter_start(grafter, 0);
    for (uint32_t node = 1; node < analysis->self.count; node++) {
        if (!amount_is_zero(analysis->self.items[node]))
            grafter_add(grafter, node, analysis->self.items[node]);
    }
}

static void build_top_down(struct analysis *analysis)
{
    const struct stack_filter *stack_filter = &analysis->selector.stack_filter;
    if (!analysis->thread_roots && stack_filter->precision == BY_FUNCTION) {
        tree_build(&analysis->tree, analysis->profile, &stack_filter->paths, analysis->self.items);
        return;
    }
    struct weighted_paths paths = {0};
    struct grafter grafter = {.stack_filter = stack_filter, .into = &paths};
    trie_reset(&paths.trie);
    if (analysis->thread_roots)
        graft_under_threads(analysis, &grafter);
    else
        graft_without_lines(analysis, &grafter);
    grafter_free(&grafter);
    paths_add(&paths, 0, (struct amount){0});
    tree_build(&analysis->tree, analysis->profile, &paths.trie, paths.self.items);
    paths_free(&paths);
}

struct tree analysis_tree(struct analysis *analysis)
{
    if (analysis->tree.nodes.count == 0)
        build_top_down(analysis);
    return (struct tree){analysis->tree.nodes.items, analysis->tree.nodes.count};
}
