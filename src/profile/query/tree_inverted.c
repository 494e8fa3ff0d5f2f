/*
 * Turns the tree over. Each stack climbs from its leaf, one caller at a time, together with the
 * others that have come the same way. Heavy branches grow first, so that an inverted tree that is
 * too large to hold is cut only where it is light, and every node that it has is exact.
 */
#include "profile/query/analysis_internal.h"

/* Turning stacks over may take this many steps for each node that the limit allows. */
enum {
    STEPS_PER_NODE = 16
};

/* One stack on its way up. */
struct climber {
    struct amount amount;
    node_id at;    /* the frame of the source that it passes next */
    uint32_t next; /* in the same branch; 0 for none */
};

/* The stacks that have reached a node of the inverted tree, and have further to go. */
struct branch {
    uint64_t weight;
    uint32_t first; /* 0 for none */
};

struct inverter {
    struct tree source;
    struct weighted_paths paths;
    VEC(struct climber) climbers;
    VEC(struct branch) branches; /* by node of `paths` */
    size_t most_nodes;
    uint64_t steps_left;
};

static void arrive(struct inverter *inverter, uint32_t id, uint32_t node)
{
    struct climber *climber = &inverter->climbers.items[id];
    VEC_EXTEND(&inverter->branches, inverter->paths.trie.nodes.count);
    if (climber->at == 0) {
        paths_add(&inverter->paths, node, climber->amount);
        return;
    }
    struct branch *branch = &inverter->branches.items[node];
    climber->next = branch->first;
    *branch = (struct branch){branch->weight + climber->amount.weight, id};
}

static void grow(struct inverter *inverter, uint32_t node)
{
    uint32_t id = inverter->branches.items[node].first;
    inverter->branches.items[node].first = 0;
    while (id != 0) {
        struct climber *climber = &inverter->climbers.items[id];
        const struct tree_node *frame = &inverter->source.nodes[climber->at];
        function_label label = label_of(frame->function, frame->flags & FRAME_INLINED);
        uint32_t next = climber->next;
        climber->at = frame->parent;
        arrive(inverter, id, trie_child(&inverter->paths.trie, node, label));
        inverter->steps_left -= inverter->steps_left > 0;
        id = next;
    }
}

static bool may_grow(const struct inverter *inverter)
{
    return inverter->steps_left > 0 && inverter->paths.trie.nodes.count < inverter->most_nodes;
}

static void grow_heavy_branches(struct inverter *inverter, uint64_t least_weight)
{
    for (uint32_t node = 1; node < inverter->branches.count && may_grow(inverter); node++) {
        if (inverter->branches.items[node].weight >= least_weight)
            grow(inverter, node);
    }
}

/* Returns the number of frames in all stacks, which is the most nodes that there can be. */
static uint64_t gather_stacks(struct inverter *inverter)
{
    uint64_t frames = 0;
    VEC_EXTEND(&inverter->climbers, 1);
    VEC_EXTEND(&inverter->branches, 1);
    for (node_id node = (node_id)inverter->source.count - 1; node > 0; node--) {
        const struct tree_node *leaf = &inverter->source.nodes[node];
        struct amount amount = {leaf->cost.self, leaf->cost.self_samples};
        if (amount_is_zero(amount))
            continue;
        VEC_PUSH(&inverter->climbers, (struct climber){amount, node});
        arrive(inverter, (uint32_t)inverter->climbers.count - 1, 0);
        frames += leaf->depth;
    }
    return frames;
}

/* Ends the stacks that are still on their way in [other]. False if there are none. */
static bool cut_branches(struct inverter *inverter, struct profile *profile)
{
    function_label other = 0;
    for (uint32_t node = 1; node < inverter->branches.count; node++) {
        uint32_t id = inverter->branches.items[node].first;
        if (id == 0)
            continue;
        other = other != 0 ? other : tree_marker_label(profile, MARKER_OTHER, 0);
        uint32_t end = trie_child(&inverter->paths.trie, node, other);
        for (; id != 0; id = inverter->climbers.items[id].next)
            paths_add(&inverter->paths, end, inverter->climbers.items[id].amount);
    }
    return other != 0;
}

static void build(struct analysis *analysis)
{
    struct inverter inverter = {
        .source = analysis_tree(analysis),
        .most_nodes = analysis->inverted_limit,
        .steps_left = (uint64_t)analysis->inverted_limit * STEPS_PER_NODE,
    };
    trie_reset(&inverter.paths.trie);
    bool fits = gather_stacks(&inverter) < inverter.most_nodes;
    grow(&inverter, 0);
    for (uint64_t weight = fits ? 0 : analysis->totals.weight; weight > 0; weight /= 2)
        grow_heavy_branches(&inverter, weight);
    grow_heavy_branches(&inverter, 0);
    analysis->inverted.pruned = cut_branches(&inverter, analysis->profile);
    VEC_FREE(&inverter.climbers);
    VEC_FREE(&inverter.branches);
    paths_add(&inverter.paths, 0, (struct amount){0});
    tree_build(&analysis->inverted, analysis->profile, &inverter.paths.trie,
               inverter.paths.self.items);
    paths_free(&inverter.paths);
}

struct tree analysis_inverted_tree(struct analysis *analysis)
{
    struct built_tree *tree = &analysis->inverted;
    if (tree->nodes.count == 0)
        build(analysis);
    return (struct tree){tree->nodes.items, tree->nodes.count, tree->pruned};
}
