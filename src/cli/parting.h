/* Sees a launched command out, once the outputs are written. */
#ifndef STACKTOP_CLI_PARTING_H
#define STACKTOP_CLI_PARTING_H

#include "cli/held_output.h"
#include "sampler/launch.h"

/*
 * Asks the command to end, unless it has been asked, and waits while saying so. An interrupt kills
 * it; if none comes for long, it is left running. Shows `held`, unless that is NULL, as it grows.
 * Closes the launch, which may be zeroed, and returns what launch_close() does.
 */
int parting_wait(struct launch *launch, struct held_output *held);

#endif
