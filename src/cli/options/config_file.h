/* The config file: defaults for options, one `name = value` a line. */
#ifndef STACKTOP_CLI_OPTIONS_CONFIG_FILE_H
#define STACKTOP_CLI_OPTIONS_CONFIG_FILE_H

#include "cli/command.h"

/* Applies the lines of `text` that concern the command. Errors name the line. */
bool config_apply(const char *text, const struct command *command, struct settings *settings,
                  struct error *error);

/* Applies $XDG_CONFIG_HOME/stacktop/config, or ~/.config/stacktop/config, if it is there. */
bool config_load(const struct command *command, struct settings *settings, struct error *error);

#endif
