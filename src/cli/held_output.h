/* Keeps a launched command's output in a file while the screen is up, and shows it afterwards. */
#ifndef STACKTOP_CLI_HELD_OUTPUT_H
#define STACKTOP_CLI_HELD_OUTPUT_H

#include "base/error.h"
#include "perf/config.h"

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

#endif
