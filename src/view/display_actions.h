/* The actions that change what of the profile is shown, and how. */
#ifndef STACKTOP_VIEW_DISPLAY_ACTIONS_H
#define STACKTOP_VIEW_DISPLAY_ACTIONS_H

#include "view/scene.h"

/* Keeps the thread that the cursor is on, or else the one in which the selection costs most. */
void display_actions_narrow_to_thread(struct scene *scene);

/* Starts a search, or ends it for "". Selects the heaviest match; false if there is none. */
bool display_actions_search(struct scene *scene, const char *pattern);

/* Undoes the latest step. Zooms count only `in_tree`, where they can be seen. False if none. */
bool display_actions_undo(struct scene *scene, bool in_tree);

/* Filters, hides, sorts, groups, or changes the event or the time. False for other actions. */
bool display_actions_apply(struct scene *scene, enum action action, bool in_tree);

#endif
