/* What every view does. The screen draws the header and footer, and gives a view the rest. */
#ifndef STACKTOP_VIEW_VIEW_H
#define STACKTOP_VIEW_VIEW_H

#include "view/scene.h"

/* An entry of the footer: the action's key, then the label. */
struct hint {
    enum action action;
    const char *label;
};

enum {
    MOST_HINTS = 9
};

/*
 * `view` points to `size` bytes of the view's own state, which start zeroed. Only `draw` is
 * required. The screen calls `update` before any other operation on a view that has come to the
 * front, and whenever the scene's results have changed; so `draw` and `act` may keep pointers into
 * those results, and should cost no more than the cells that they touch.
 */
struct view_type {
    const char *title;
    size_t size;
    bool needs_samples;   /* with none, the screen says why instead of drawing the view */
    bool opens_on_top;    /* of a tab, rather than having one; Esc closes it */
    bool lists_functions; /* so a search moves its cursor, and snapshots are what it shows */
    bool shows_matches;   /* of a search, though it lists no functions */
    bool whole_screen;    /* drawn in place of the header too */
    bool shows_tree;      /* so zooming, inverting and thread roots apply */
    bool shows_changes;   /* in a comparison; the others show its later side */
    struct hint hints[MOST_HINTS]; /* the most useful first */

    /* Rebuilds the rows, keeping the cursor on what it was on. */
    void (*update)(void *view, struct scene *scene);
    /* Has come to the front, and was updated: goes to the scene's selected function. */
    void (*arrive)(void *view, struct scene *scene);
    void (*draw)(void *view, struct scene *scene, struct pane pane);
    /* Fills the line under the view, with details of what the cursor is on. */
    void (*describe)(void *view, struct scene *scene, struct pen *pen);
    /* Gets every action first. False leaves it to the screen, which leaves a view at BACK. */
    bool (*act)(void *view, struct scene *scene, enum action action);
    /* A click, drag or release, at a position within the pane last drawn. */
    void (*point)(void *view, struct scene *scene, struct keystroke mouse);
    /* Releases what the state holds, but not the state. */
    void (*release)(void *view);
};

extern const struct view_type table_view;
extern const struct view_type tree_view;
extern const struct view_type icicle_view;
extern const struct view_type callers_view;
extern const struct view_type timeline_view;
extern const struct view_type summary_view;
extern const struct view_type calls_view;
extern const struct view_type longest_view;
extern const struct view_type chart_view;
extern const struct view_type annotate_view;
extern const struct view_type health_view;
extern const struct view_type help_view;

#endif
