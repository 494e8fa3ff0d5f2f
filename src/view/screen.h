/* The whole screen, as a machine that takes keys and draws cells. It knows of no terminal. */
#ifndef STACKTOP_VIEW_SCREEN_H
#define STACKTOP_VIEW_SCREEN_H

#include "view/scene.h"

struct screen;

/* What a key asks of the terminal. */
enum reaction {
    REACTION_DRAW,
    REACTION_REPAINT, /* something else may have written on it */
    REACTION_QUIT,
};

/* A screen that shows the profile as it is now. */
struct screen *screen_new(const struct screen_config *config);

/* Releases a screen. */
void screen_free(struct screen *screen);

/* Catches up with the profile and the host. Call it after the profile has changed. */
void screen_refresh(struct screen *screen);

/* Whether the screen is behind in a way that should not wait for the next regular refresh. */
bool screen_is_impatient(struct screen *screen);

/* Handles a key or the mouse. */
enum reaction screen_press(struct screen *screen, struct keystroke stroke);

/* Draws into a blank pane that starts at the grid's corner. */
void screen_draw(struct screen *screen, struct pane pane);

#endif
