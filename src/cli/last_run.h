/* Keeps what the live screen showed in the user's cache folder, so that quitting loses nothing. */
#ifndef STACKTOP_CLI_LAST_RUN_H
#define STACKTOP_CLI_LAST_RUN_H

#include "profile/model/profile.h"

/*
 * Writes a private recording and, unless `quiet`, says how to open it. The run before it stays as
 * its .old. A run without samples, or whose command failed at once, is not kept.
 */
void last_run_keep(struct profile *profile, bool quiet);

#endif
