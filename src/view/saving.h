/* Writes what the screen shows to files, and tells the user how it went. */
#ifndef STACKTOP_VIEW_SAVING_H
#define STACKTOP_VIEW_SAVING_H

#include "view/scene.h"

/* Writes folded stacks and a flame graph under a new name. `in_tree` applies zoom and inversion. */
void save_snapshot(struct scene *scene, bool in_tree);

/* Writes a new file, in the format that its extension stands for. */
void save_as(struct scene *scene, bool in_tree, const char *path);

#endif
