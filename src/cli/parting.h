/* Sees a launched command out: shows what it wrote while the screen was up, and awaits its end. */
#ifndef STACKTOP_CLI_PARTING_H
#define STACKTOP_CLI_PARTING_H

#include "perf/config.h"
#include "sampler/launch.h"

/* Starts zeroed. */
struct held_output {
    char *path;
    int file;
    int empty_input;
    uint64_t passed; /* the bytes that were shown or skipped */
    bool must_stay;  /* the file has, or will have, more than was shown */
};

/* Points those of the command's streams that are the terminal at a file and at /dev/null. */
bool held_output_begin(struct held_output *held, struct target_spec *target, struct error *error);

/* Prints what the command has written since the last call, unless it is too much for a terminal. */
void held_output_show(struct held_output *held);

/* Shows the rest, and removes the file or says where it is. */
void held_output_end(struct held_output *held);

/*
 * Asks the command to end, unless it has been asked, and waits while saying so. The user's second
 * request kills it; if none comes for long, it is left running. `held` is NULL unless the user has
 * quit the screen, which is the first request, and is shown as it grows.
 * Closes the launch, which may be zeroed, and returns what launch_close() does.
 */
int parting_wait(struct launch *launch, struct held_output *held);

#endif
