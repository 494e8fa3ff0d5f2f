/* Copies of a profile in which threads go by other names. */
#ifndef STACKTOP_PROFILE_MODEL_RENAMING_H
#define STACKTOP_PROFILE_MODEL_RENAMING_H

#include "profile/model/profile.h"

/* How many bytes to keep of the name of a process. */
typedef size_t name_cutter(const struct profile *profile, const char *name);

/*
 * A copy with the names of processes cut, and those of the threads that share them, for the caller
 * to free. NULL if no name would change.
 */
struct profile *profile_with_cut_names(struct profile *profile, name_cutter *cut);

#endif
