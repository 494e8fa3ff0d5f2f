/* Draws the rows of the Timeline, one column for each bucket. */
#ifndef STACKTOP_VIEW_VIEWS_LANES_H
#define STACKTOP_VIEW_VIEWS_LANES_H

#include "view/scene.h"
#include "view/views/leaders.h"

/* Draws round times along the axis. */
void lanes_draw_axis(const struct timeline *timeline, struct pen pen);

/* Draws what a lane did in each bucket. */
void lanes_draw_activity(const struct timeline *timeline, const struct lane *lane, struct pen pen);

/* Draws the hottest functions as boxes. */
void lanes_draw_leaders(struct scene *scene, const struct leaders *leaders, struct pen pen);

/* Says what the characters of a lane mean. */
void lanes_draw_legend(const struct timeline *timeline, struct pen *pen);

#endif
