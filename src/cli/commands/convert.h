/* What report, export and script have in common: read files, and write them in another form. */
#ifndef STACKTOP_CLI_COMMANDS_CONVERT_H
#define STACKTOP_CLI_COMMANDS_CONVERT_H

#include "cli/options/settings.h"

/* Writes in the format called `usual` unless told otherwise. Returns the exit status. */
int convert_files(struct settings *settings, const char *usual);

#endif
