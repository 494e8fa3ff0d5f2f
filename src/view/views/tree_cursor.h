/* The place that the Tree or the Icicle is on, kept through updates. */
#ifndef STACKTOP_VIEW_VIEWS_TREE_CURSOR_H
#define STACKTOP_VIEW_VIEWS_TREE_CURSOR_H

#include "binary/elf/short_name.h"
#include "view/scene.h"
#include "view/views/folds.h"

/* Starts zeroed. */
struct tree_cursor {
    struct folding folding; /* whose top is what is zoomed in on */
    node_id node;           /* the top, or below it */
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

/* Takes the cursor's fold apart, or puts it together again. False if the action does neither. */
bool tree_cursor_unfold(struct tree_cursor *cursor, struct fold fold, enum action action);

/* The node that speaks for a fold: the cursor, or else a match of the search, or else its head. */
node_id tree_cursor_face(const struct tree_cursor *cursor, struct scene *scene, struct fold fold);

/* A node's name, without what tells it from namesakes if that does not fit: its place does so. */
const char *tree_cursor_name(const struct tree_cursor *cursor, struct scene *scene, node_id node,
                             int room, struct brief_name *storage);

/* Writes a fold of several frames, "rec ×290" or "write › +4 › sys_write", as far as it fits. */
void tree_cursor_draw_fold(const struct tree_cursor *cursor, struct scene *scene, struct pen *pen,
                           struct fold fold, enum role role);

/* Fills the detail line. `fold` is the one that holds the cursor. */
void tree_cursor_describe(const struct tree_cursor *cursor, struct scene *scene, struct pen *pen,
                          struct fold fold);

/* Releases the memory. */
void tree_cursor_free(struct tree_cursor *cursor);

#endif
