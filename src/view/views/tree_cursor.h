/* The place that the Tree or the Icicle is on, kept through updates. */
#ifndef STACKTOP_VIEW_VIEWS_TREE_CURSOR_H
#define STACKTOP_VIEW_VIEWS_TREE_CURSOR_H

#include "view/scene.h"

/* Starts zeroed. */
struct tree_cursor {
    struct tree tree;
    const struct cost_change *changes; /* by node, or NULL */
    node_id top;                       /* what is zoomed in on */
    node_id node;                      /* `top`, or below it */
    struct tree_path path;
};

/* Takes the scene's present tree and zoom, and finds the cursor's place in them. */
void tree_cursor_update(struct tree_cursor *cursor, struct scene *scene);

/* Moves to a node, and selects its function. */
void tree_cursor_move(struct tree_cursor *cursor, struct scene *scene, node_id node);

/* Moves to the selected function, where it is heaviest, zooming out if need be. */
void tree_cursor_arrive(struct tree_cursor *cursor, struct scene *scene);

/* Zooms in, opens the hottest path, or goes to a match. False for any other action. */
bool tree_cursor_act(struct tree_cursor *cursor, struct scene *scene, enum action action);

/* Fills the detail line. */
void tree_cursor_describe(const struct tree_cursor *cursor, struct scene *scene, struct pen *pen);

#endif
