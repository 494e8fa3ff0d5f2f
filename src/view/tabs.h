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
    VIEW_ANNOTATE,
    VIEW_HEALTH,
    VIEW_HELP,
    VIEW_COUNT,
};

struct deck {
    void *states[VIEW_COUNT];
    enum view_id front;
    enum view_id under[VIEW_COUNT]; /* where each view that is not a tab was opened from */
    bool outdated;                  /* the front view has not seen the scene's answer */
    bool arriving;                  /* it has yet to go to the selection */
};

/* Starts with the Table in front. */
void deck_init(struct deck *deck);

/* Releases the views. */
void deck_free(struct deck *deck);

/* A view's operations. */
const struct view_type *deck_type(enum view_id view);

/* The action that shows a view. */
enum action deck_action(enum view_id view);

/* Whether a view has a tab at present. */
bool deck_has_tab(const struct deck *deck, const struct scene *scene, enum view_id view);

/* Whether the front view has anything to draw and to act on. */
bool deck_is_usable(const struct deck *deck, const struct scene *scene);

/* Brings a view to the front. */
void deck_show(struct deck *deck, struct scene *scene, enum view_id view);

/* Switches views, or closes one that is on top. False if the action does neither. */
bool deck_act(struct deck *deck, struct scene *scene, enum action action);

/* Answers the scene if it is stale, and brings the front view up to date with it. */
void deck_settle(struct deck *deck, struct scene *scene);

#endif
