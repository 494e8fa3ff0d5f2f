/* Runs of frames that the Tree and the Icicle show as one: chains of single calls, and recursion.
 */
#ifndef STACKTOP_VIEW_VIEWS_FOLDS_H
#define STACKTOP_VIEW_VIEWS_FOLDS_H

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "profile/query/compare.h"

/* A path of nodes. It costs what its head does, and its children are those of all its nodes. */
struct fold {
    node_id head;
    node_id tail;
    uint32_t count; /* 1 for a frame on its own */
    bool is_recursion;
};

/* A tree, and how it is folded and weighed. */
struct folding {
    struct tree tree;
    const struct cost_change *changes; /* by node, or NULL */
    node_id top;                       /* always stands alone */
    struct analysis *analysis;         /* knows whose code a function is; NULL folds nothing */
    bool by_before;                    /* a comparison is weighed by its earlier side */
    struct map unfolded;               /* what the user has taken apart; starts zeroed */
};

struct weighed_node {
    node_id node;
    uint64_t weight;
};

typedef VEC(struct weighed_node) weighed_nodes;

/* The total weight of a node. */
uint64_t folding_weight(const struct folding *folding, node_id node);

/* The fold that starts at the top, or at a child of another fold. */
struct fold fold_at(const struct folding *folding, node_id head);

/* Whether a node is one of the fold's own. */
bool fold_holds(const struct folding *folding, struct fold fold, node_id node);

/* The self weight of all its nodes. */
uint64_t fold_self(const struct folding *folding, struct fold fold);

/* Replaces `children` with the fold's children that weigh at least `least`, the heaviest first. */
void fold_children(const struct folding *folding, struct fold fold, uint64_t least,
                   weighed_nodes *children);

/* Makes each node of a fold stand alone. */
void fold_take_apart(struct folding *folding, struct fold fold);

/* Undoes that for the fold that a node was in. False if it was in none. */
bool fold_put_together(struct folding *folding, node_id node);

#endif
