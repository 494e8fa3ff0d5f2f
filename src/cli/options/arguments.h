/* Turns a command line into settings. */
#ifndef STACKTOP_CLI_OPTIONS_ARGUMENTS_H
#define STACKTOP_CLI_OPTIONS_ARGUMENTS_H

#include "cli/command.h"

/*
 * Parses `words`, which end with NULL and follow the command's name. The settings borrow from
 * them. `--` starts the command to launch, as does the first plain word after record, stat or
 * trace.
 */
bool arguments_parse(const struct command *command, char *const *words, struct settings *settings,
                     struct error *error);

#endif
