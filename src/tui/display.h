/* Shows grids on the terminal at standard output, through curses. */
#ifndef STACKTOP_TUI_DISPLAY_H
#define STACKTOP_TUI_DISPLAY_H

#include "tui/palette.h"
#include "view/widgets/grid.h"

struct display;

/* Whether the terminal can show a screen. Adopts its character set, so call it before threads. */
bool display_check(struct error *error);

/* Takes over the terminal. NULL on failure. */
struct display *display_open(const struct palette *palette, bool ascii, struct error *error);

/* A blank pane of the terminal's present size, to draw the next frame into. */
struct pane display_begin(struct display *display);

/* Shows the frame that was drawn since display_begin(). */
void display_show(struct display *display);

/* Gives the terminal back for a while. The next frame takes it again. */
void display_leave(struct display *display);

/* Assumes nothing more about the terminal's modes and contents. */
void display_distrust(struct display *display);

/* Gives the terminal back for good. */
void display_close(struct display *display);

#endif
