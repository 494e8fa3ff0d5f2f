/* The scale above a view in which time runs from left to right. */
#ifndef STACKTOP_VIEW_VIEWS_TIME_AXIS_H
#define STACKTOP_VIEW_VIEWS_TIME_AXIS_H

#include "view/scene.h"

/* Draws round times of a range across all of the pen's room. */
void time_axis_draw(struct time_range range, struct pen pen);

#endif
