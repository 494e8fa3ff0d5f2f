/* The lines at the top of the screen, each of which drops its least useful parts to fit. */
#ifndef STACKTOP_VIEW_HEADER_H
#define STACKTOP_VIEW_HEADER_H

#include "view/view.h"

enum {
    USAGE_ON_ONE_LINE = 120 /* the columns from which the verdict fits beside the figures */
};

/* The target, the event and its rate, the time shown, and whether data is still coming. */
void header_draw_title(struct scene *scene, struct pen pen);

/* CPU use and the verdict, on one line or two. Only for a scene whose usage is known. */
void header_draw_usage(struct scene *scene, struct pane pane);

/* How far the samples can be trusted. */
void header_draw_health(struct scene *scene, struct pen pen);

/* Failures, progress and unread warnings. Takes what it needs, up to `lines`, off the pane. */
void header_draw_notices(struct scene *scene, struct pane *pane, int lines);

/* Filters, hidden frames, the search and the comparison, likewise. */
void header_draw_filters(struct scene *scene, struct pane *pane, int lines,
                         const struct view_type *view);

#endif
