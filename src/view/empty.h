/* An empty screen always says why. */
#ifndef STACKTOP_VIEW_EMPTY_H
#define STACKTOP_VIEW_EMPTY_H

#include "view/scene.h"

/* Whether there are no samples to show. */
bool empty_applies(const struct scene *scene);

/* Draws the reason, and what to do about it. */
void empty_draw(struct scene *scene, struct pane pane);

/* Draws a short paragraph where a view would have had rows. */
void empty_explain(struct pane pane, const char *text);

#endif
