#include "profile/query/search.h"

#include "base/containers/vec.h"

enum answer {
    NOT_ASKED,
    NO,
    YES,
};

struct cost tree_matched(struct tree tree, function_matcher *matches, void *context)
{
    struct cost cost = {0};
    VEC(uint8_t) answers = {0};
    bool *is_covered = xcalloc(tree.count, sizeof *is_covered);
    for (node_id id = 1; id < tree.count; id++) {
        const struct tree_node *node = &tree.nodes[id];
        VEC_EXTEND(&answers, (size_t)node->function + 1);
        if (answers.items[node->function] == NOT_ASKED)
            answers.items[node->function] = matches(context, node->function) ? YES : NO;
        is_covered[id] = is_covered[node->parent];
        if (answers.items[node->function] == NO)
            continue;
        cost.self += node->cost.self;
        cost.self_samples += node->cost.self_samples;
        if (!is_covered[id]) {
            cost.total += node->cost.total;
            cost.total_samples += node->cost.total_samples;
        }
        is_covered[id] = true;
    }
    free(is_covered);
    VEC_FREE(&answers);
    return cost;
}
