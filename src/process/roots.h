/* Held descriptors of the root directories of live processes, one for each distinct root. */
#ifndef STACKTOP_PROCESS_ROOTS_H
#define STACKTOP_PROCESS_ROOTS_H

#include "base/containers/registry.h"

#include <stdbool.h>

/* NULL stands for our own root. */
struct root;

/* Starts zeroed. */
struct roots {
    struct registry by_identity;
    uint64_t own_identity;
};

/* Replaces `*root` with the present root of a thread. Keeps it if the thread has gone. */
void roots_update(struct roots *roots, struct root **root, uint32_t tid);

/* Takes another reference. */
struct root *root_hold(struct root *root);

/* Drops a reference; the last one closes the descriptor. */
void root_release(struct root *root);

/* The descriptor for file_open_regular(). */
int root_descriptor(const struct root *root);

#endif
