/* The actions that steer the sampler. */
#ifndef STACKTOP_VIEW_SAMPLER_ACTIONS_H
#define STACKTOP_VIEW_SAMPLER_ACTIONS_H

#include "view/scene.h"

/* Changes the frequency or the mode, or starts and stops tracing. False for other actions. */
bool sampler_actions_apply(struct scene *scene, enum action action);

/* Whether we can steer the collection. If not, tells the user why. */
bool sampler_actions_allowed(struct scene *scene);

/* Asks for the frequency that the user typed. */
void sampler_actions_set_frequency(struct scene *scene, const char *typed);

/* Unless the user chose a mode, shows waits while the target mostly waits, and CPU otherwise. */
void sampler_actions_follow_target(struct scene *scene);

/* The same for a range of time that the user has selected. */
void sampler_actions_follow_range(struct scene *scene);

#endif
