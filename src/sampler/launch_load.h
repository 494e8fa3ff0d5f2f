/* Holds a launched command a little later than launch_hold(): when its addresses are known. */
#ifndef STACKTOP_SAMPLER_LAUNCH_LOAD_H
#define STACKTOP_SAMPLER_LAUNCH_LOAD_H

#include "sampler/launch.h"

/*
 * In place of launch_release(): lets the command exec, and returns when it is stopped with its
 * libraries mapped and none of its own code run. SIGCONT lets it go on. No ptrace is involved.
 */
bool launch_load(struct launch *launch, struct error *error);

#endif
