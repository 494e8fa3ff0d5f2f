/* Keeps the outputs of a command off its inputs and off each other, under whatever names. */
#ifndef STACKTOP_CLI_CLASHES_H
#define STACKTOP_CLI_CLASHES_H

#include "cli/command.h"

/* Checks every -o, or else standard output. It runs before each command. */
bool clashes_check(const struct command *command, const struct settings *settings,
                   struct error *error);

/* Checks a name that is made from that of an output, such as NAME.old. */
bool clashes_check_derived(const struct settings *settings, const char *path, struct error *error);

#endif
