/* The views of a screen, and which of them is in front. */
#ifndef STACKTOP_VIEW_TABS_H
#define STACKTOP_VIEW_TABS_H

#include "view/view.h"

/* In the order of the tabs. A view that opens on top can cover any that comes before it. */
enum view_id {
    VIEW_TABLE,
    VIEW_TREE,
    VIEW_ICICLE,
    VIEW_CALLERS,
    VIEW_TIMELINE,
    VIEW_SUMMARY,
    VIEW_CALLS,
    VIEW_LONGEST,
    VIEW_CHART,
    VIEW_ANNOTATE,
    VIEW_HEALTH,
    VIEW_HELP,
    VIEW_COUNT,
};

struct tabs {
    void *states[VIEW_COUNT];
    enum view_id front;
    enum view_id under[VIEW_COUNT]; /* where each view that is not a tab was opened from */
    bool outdated;                  /* the front view has not seen the scene's answer */
    bool arriving;                  /* it has yet to go to the selection */
};

/* Starts with the Table in front. */
void tabs_init(struct tabs *tabs);

/* Releases the views. */
void tabs_free(struct tabs *tabs);

/* A view's operations. */
const struct view_type *tabs_type(enum view_id view);

/* The action that shows a view. */
enum action tabs_action(enum view_id view);

/* Whether a view has a tab at present. */
bool tabs_include(const struct tabs *tabs, const struct scene *scene, enum view_id view);

/* Whether the front view has anything to draw and to act on. */
bool tabs_is_usable(const struct tabs *tabs, const struct scene *scene);

/* Brings a view to the front. */
void tabs_show(struct tabs *tabs, enum view_id view);

/* Switches views, or closes one that is on top. False if the action does neither. */
bool tabs_act(struct tabs *tabs, const struct scene *scene, enum action action);

/* Brings the scene's results up to date, and the front view with them. */
void tabs_settle(struct tabs *tabs, struct scene *scene);

#endif
