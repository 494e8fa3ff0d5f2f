/* Keeps a launched command's output in a file while the screen is up, and shows it afterwards. */
#ifndef STACKTOP_CLI_HELD_OUTPUT_H
#define STACKTOP_CLI_HELD_OUTPUT_H

#include "base/error.h"
#include "capture/config.h"

/* Starts zeroed. */
struct held_output {
    char *path;
    int file;
    int empty_input;
};

/* Points those of the command's streams that are the terminal at a file and at /dev/null. */
bool held_output_begin(struct held_output *held, struct target_spec *target, struct error *error);

/* Prints what the command wrote or, if that is too much for a terminal, says where it is. */
void held_output_end(struct held_output *held);

#endif
