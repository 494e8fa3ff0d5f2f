/*
 * Draws the header, the tabs and the footer around the front view, and finds them under the mouse.
 * Each line of the header drops its least useful parts to fit.
 */
#ifndef STACKTOP_VIEW_LAYOUT_H
#define STACKTOP_VIEW_LAYOUT_H

#include "view/tabs.h"

/* A stretch of one line that a click turns into an action. */
struct button {
    int from;
    int to;
    int y;
    enum action action;
};

/* Where things were last drawn. Starts zeroed. */
struct layout {
    VEC(struct button) buttons;
    struct pane body;
};

/* Draws everything. Returns a pen for the last line, which is left blank if `prompting`. */
struct pen layout_draw(struct layout *layout, struct tabs *tabs, struct scene *scene,
                       struct pane pane, bool prompting);

/* The action of the button at a position, or ACTION_NONE. */
enum action layout_button_at(const struct layout *layout, int x, int y);

#endif
