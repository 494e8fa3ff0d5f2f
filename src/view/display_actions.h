/* The actions that change how the profile is shown. */
#ifndef STACKTOP_VIEW_DISPLAY_ACTIONS_H
#define STACKTOP_VIEW_DISPLAY_ACTIONS_H

#include "view/scene.h"

/* Hides frames, sorts, groups, or changes the event or the time shown. False for other actions. */
bool display_actions_apply(struct scene *scene, enum action action, bool in_tree);

#endif
