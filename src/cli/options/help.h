/* The help texts, made from the tables of commands, options and keys. */
#ifndef STACKTOP_CLI_OPTIONS_HELP_H
#define STACKTOP_CLI_OPTIONS_HELP_H

#include "cli/command.h"

/* Prints the usage and options of a command; for the default one, the other commands as well. */
void help_print(const struct command *command);

/* Prints one of the man page's lists in mdoc: "commands", "options", "keys" or "settings". */
bool help_print_manual_list(const char *list);

#endif
