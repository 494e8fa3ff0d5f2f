/* The help texts and the man page's lists, made from the tables of commands, options and keys. */
#ifndef STACKTOP_CLI_OPTIONS_HELP_H
#define STACKTOP_CLI_OPTIONS_HELP_H

#include "cli/command.h"

/* Prints the usage and options of a command; for the default one, the other commands as well. */
void help_print(const struct command *command);

#endif
