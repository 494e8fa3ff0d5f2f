/* The commands that narrow what is shown, and the one that undoes them. */
#ifndef STACKTOP_VIEW_NARROW_H
#define STACKTOP_VIEW_NARROW_H

#include "view/scene.h"

/* Keeps the thread that the cursor is on, or else the one in which the selection costs most. */
void narrow_to_selected_thread(struct scene *scene);

/* Starts a search, or ends it for "". Selects the heaviest match; false if there is none. */
bool narrow_by_search(struct scene *scene, const char *pattern);

/* Applies a filtering action to the selection. False for any other action. */
bool narrow_act(struct scene *scene, enum action action);

/* Undoes the latest step. Zooms count only `in_tree`, where they can be seen. False if none. */
bool narrow_undo(struct scene *scene, bool in_tree);

#endif
