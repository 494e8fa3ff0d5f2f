/* A cursor in a list of rows that scrolls. A zeroed list is empty. */
#ifndef STACKTOP_VIEW_WIDGETS_LIST_H
#define STACKTOP_VIEW_WIDGETS_LIST_H

#include "view/widgets/action.h"
#include "view/widgets/grid.h"

struct list {
    size_t count;
    size_t cursor; /* below `count`, or 0 */
    size_t top;    /* the first row on the screen */
    int height;    /* the lines that it had when last drawn */
    int heading;   /* and the lines of titles above those */
};

/*
 * Takes new contents, in which the row under the cursor is now at `cursor`. A scrolled list keeps
 * that row on its line; one that shows its first row goes on showing it.
 */
void list_replace(struct list *list, size_t count, size_t cursor);

/* Moves the cursor to a row. One that is off the screen is brought to the middle. */
void list_jump(struct list *list, size_t row);

/* Moves the cursor up, down, by a page or to an end. False for any other action. */
bool list_act(struct list *list, enum action action);

/* Moves the cursor to the row on a line of the screen. False if there is none. */
bool list_click(struct list *list, int line);

/* As list_click(), for a click within a pane that may start with the titles. */
bool list_point(struct list *list, struct keystroke mouse);

/* Cuts a title line off a pane that can spare one, and returns a pen past the cursor's column. */
struct pen list_heading(struct list *list, struct pane *pane);

/* Scrolls so that the cursor shows in `height` lines. Returns the end of the rows to draw. */
size_t list_fit(struct list *list, int height);

/* A pen for a row, after a first column that marks the cursor even without attributes. */
struct pen list_pen(const struct list *list, struct pane pane, size_t row);

/* Highlights the cursor's line, once it is drawn. */
void list_highlight(const struct list *list, struct pane pane);

#endif
