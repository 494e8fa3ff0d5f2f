#include "profile/query/analysis_internal.h"

struct graft {
    uint32_t round;
    uint32_t copy;
};

void paths_add(struct weighted_paths *paths, uint32_t node, struct amount amount)
{
    VEC_EXTEND(&paths->self, paths->trie.nodes.count);
    amount_add(&paths->self.items[node], amount);
}

void paths_free(struct weighted_paths *paths)
{
    trie_free(&paths->trie);
    VEC_FREE(&paths->self);
}

void grafter_start(struct grafter *grafter, uint32_t root)
{
    VEC_EXTEND(&grafter->grafts, grafter->stack_filter->paths.nodes.count);
    grafter->grafts.items[0] = (struct graft){++grafter->round, root};
}

void grafter_add(struct grafter *grafter, uint32_t node, struct amount amount)
{
    const struct trie_node *nodes = grafter->stack_filter->paths.nodes.items;
    struct graft *grafts = grafter->grafts.items;
    for (; grafts[node].round != grafter->round; node = nodes[node].parent)
        VEC_PUSH(&grafter->pending, node);
    uint32_t copy = grafts[node].copy;
    while (grafter->pending.count > 0) {
        node = grafter->pending.items[--grafter->pending.count];
        uint32_t label = nodes[node].label;
        if (!grafter->keeps_sites)
            label = stack_filter_site(grafter->stack_filter, label).label;
        copy = trie_child(&grafter->into->trie, copy, label);
        grafts[node] = (struct graft){grafter->round, copy};
    }
    paths_add(grafter->into, copy, amount);
}

void grafter_free(struct grafter *grafter)
{
    VEC_FREE(&grafter->grafts);
    VEC_FREE(&grafter->pending);
}
