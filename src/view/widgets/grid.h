/*
 * The cells that views draw into. All drawing is clipped, so any size is safe, even a negative one,
 * and all text is made harmless, so names from a profile can be drawn as they are.
 */
#ifndef STACKTOP_VIEW_WIDGETS_GRID_H
#define STACKTOP_VIEW_WIDGETS_GRID_H

#include "base/containers/buffer.h"
#include "view/widgets/role.h"

#include <stdbool.h>

struct grid_cell {
    uint32_t character; /* 0 in the right half of a wide character */
    uint32_t accent;    /* a combining character on top of it, or 0 */
    enum role role;
};

/* A zeroed grid is empty. Without `unicode` it holds only ASCII. */
struct grid {
    struct grid_cell *cells;
    int width;
    int height;
    bool unicode;
    bool has_shades; /* the backgrounds of boxes tell them apart */
};

/* A rectangle of a grid. */
struct pane {
    struct grid *grid;
    int x;
    int y;
    int width;
    int height;
};

/* Writes along one line, from column `x` up to column `end`. */
struct pen {
    struct grid *grid;
    int x;
    int y;
    int end;
};

/* Sets the size and blanks every cell. Returns the whole as a pane. */
struct pane grid_reset(struct grid *grid, int width, int height);

/* The cells of a line. */
static inline struct grid_cell *grid_line(const struct grid *grid, int y)
{
    return grid->cells + (size_t)y * (size_t)grid->width;
}

/* The columns that `text` takes in this grid. */
int grid_measure(const struct grid *grid, const char *text);

/* Releases the cells. */
void grid_free(struct grid *grid);

/* Cuts up to `lines` lines off the top of a pane, and returns them. */
struct pane pane_take_top(struct pane *pane, int lines);

/* Cuts up to `lines` lines off the bottom of a pane, and returns them. */
struct pane pane_take_bottom(struct pane *pane, int lines);

/* A pen at the start of a line of the pane. Outside the pane, it has no room. */
struct pen pane_pen(struct pane pane, int line);

/*
 * Draws `text` from `line` on, broken at spaces, and returns how many lines it needs. Lines outside
 * the pane are counted but not drawn.
 */
int pane_wrap(struct pane pane, int line, enum role role, const char *text);

/* The columns that are left. */
static inline int pen_room(const struct pen *pen)
{
    return pen->end - pen->x;
}

/* Cuts up to `width` columns off the left of the pen's room, and returns a pen for them. */
struct pen pen_take(struct pen *pen, int width);

/* Cuts up to `width` columns off the right of the pen's room, and returns a pen for them. */
struct pen pen_take_right(struct pen *pen, int width);

/* Writes text. If it does not fit, its last visible character becomes a mark that says so. */
void pen_text(struct pen *pen, enum role role, const char *text);

/* Writes as much of the text as fits, with no mark. */
void pen_clipped(struct pen *pen, enum role role, const char *text);

/* Writes formatted text, as pen_text() does. */
PRINTF_LIKE(3, 4) void pen_printf(struct pen *pen, enum role role, const char *format, ...);

/* Writes text at the left of a field of `width` columns. */
void pen_left(struct pen *pen, enum role role, int width, const char *text);

/* Writes text at the right of a field of `width` columns. */
void pen_right(struct pen *pen, enum role role, int width, const char *text);

/* Writes one narrow character `count` times: `fancy` if the grid allows, else `plain`. */
void pen_symbol(struct pen *pen, enum role role, int count, char plain, const char *fancy);

/* Writes blanks. */
void pen_blank(struct pen *pen, int count);

/* Writes a bar that fills `share` (0 to 1) of a field of `width` columns. */
void pen_bar(struct pen *pen, enum role role, int width, double share);

/* Writes one column of a chart, `share` (0 to 1) high. Only a share of 0 is blank. */
void pen_level(struct pen *pen, enum role role, double share);

/* Gives all of the pen's room one role, keeping its characters. */
void pen_paint(struct pen pen, enum role role);

#endif
