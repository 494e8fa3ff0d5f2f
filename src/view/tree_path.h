/* Remembers a place in a call tree, whose node ids change with every update. */
#ifndef STACKTOP_VIEW_TREE_PATH_H
#define STACKTOP_VIEW_TREE_PATH_H

#include "base/containers/vec.h"
#include "profile/query/analysis.h"

struct path_frame {
    uint64_t key;
    function_id function;
};

/* A zeroed path leads to the root. */
struct tree_path {
    VEC(struct path_frame) frames; /* from just below the root */
};

/* Makes the path lead to `node`. */
void tree_path_set(struct tree_path *path, struct tree tree, node_id node);

/* Where the path leads now, or as near as can be after frames were hidden, added or renamed. */
node_id tree_path_find(const struct tree_path *path, struct tree tree);

/* Releases the memory. */
void tree_path_free(struct tree_path *path);

/* Whether `node` is `top` or lies below it. */
bool tree_is_within(struct tree tree, node_id node, node_id top);

/* The node after `node` when walking the subtree of `top` depth first; after the last, `top`. */
node_id tree_next(struct tree tree, node_id node, node_id top, bool descend);

/* The heaviest node of a function in the subtree of `top`, or `top` if there is none. */
node_id tree_heaviest(struct tree tree, node_id top, function_id function);

/* Steps to the heaviest child, unless the node outweighs it, and on to where the cost splits. */
node_id tree_hottest(struct tree tree, node_id node);

#endif
