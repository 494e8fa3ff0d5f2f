/* The commands that change how the profile is shown and collected. */
#ifndef STACKTOP_VIEW_CONTROLS_H
#define STACKTOP_VIEW_CONTROLS_H

#include "view/scene.h"

/* Hides frames, sorts, groups, or changes the event or the time shown. False for other actions. */
bool showing_act(struct scene *scene, enum action action, bool in_tree);

/* Changes the frequency or the mode, or starts and stops tracing. False for other actions. */
bool collection_act(struct scene *scene, enum action action);

/* Whether we can steer the collection. If not, tells the user why. */
bool collection_is_ours(struct scene *scene);

/* The sampling frequency in force, or 0. */
uint32_t collection_frequency(const struct scene *scene);

/* Asks for the frequency that the user typed. */
void collection_set_frequency(struct scene *scene, const char *typed);

/* Unless the user chose a mode, shows waits while the target mostly waits, and CPU otherwise. */
void collection_follow_target(struct scene *scene);

/* The same for a range of time that the user has selected. */
void collection_follow_range(struct scene *scene);

#endif
