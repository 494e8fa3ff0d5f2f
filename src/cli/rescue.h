/* Keeps the samples of a live run that no output holds, so that quitting or failing loses none. */
#ifndef STACKTOP_CLI_RESCUE_H
#define STACKTOP_CLI_RESCUE_H

#include "pipeline/session.h"
#include "profile/model/profile.h"

/*
 * Writes what the live screen showed to the user's cache folder and, unless `quiet`, says how to
 * open it. The run before it stays as its .old. A run without samples, or whose command failed at
 * once, is not kept.
 */
void rescue_last_run(struct profile *profile, bool quiet);

/*
 * For a run whose outputs could not be written: writes a new recording under TMPDIR, unless the
 * samples are in a file already. Returns its path, for the caller to free, or NULL.
 */
char *rescue_after_failure(struct session *session);

#endif
