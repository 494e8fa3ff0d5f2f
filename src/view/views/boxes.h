/* Lays a call tree out as the boxes of an icicle, at a cost that follows what can be seen. */
#ifndef STACKTOP_VIEW_VIEWS_BOXES_H
#define STACKTOP_VIEW_VIEWS_BOXES_H

#include "view/views/folds.h"

/* A fold that is at least one column wide. */
struct box {
    struct fold fold;
    size_t parent;   /* in the list */
    uint32_t level;  /* 0 for the top */
    uint64_t offset; /* the weight to its left */
    int from;        /* its columns */
    int to;
    int crumbs_from; /* the columns, one level down, of its children that are too thin to show */
    int crumbs_to;
};

/* Starts zeroed. */
struct boxes {
    VEC(struct box) list;   /* level by level, each from left to right */
    VEC(size_t) levels;     /* where each level starts in the list, and then its end */
    struct map box_of_node; /* its place in the list, plus one */
    int width;
};

/* Lays out the subtree of the top. Siblings go by name, so that live data does not swap them. */
void boxes_lay_out(struct boxes *boxes, const struct profile *profile,
                   const struct folding *folding, int width);

/* The number of levels. */
size_t boxes_depth(const struct boxes *boxes);

/* The box of a node or, if it has none, of its nearest ancestor. The node lies below the top. */
const struct box *boxes_find(const struct boxes *boxes, struct tree tree, node_id node);

/* The box at a column of a level, or NULL. */
const struct box *boxes_at(const struct boxes *boxes, size_t level, int column);

/* Releases the memory. */
void boxes_free(struct boxes *boxes);

#endif
