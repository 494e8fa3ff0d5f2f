/* Keeps the samples of a live run that no output holds, so that quitting or failing loses none. */
#ifndef STACKTOP_CLI_RESCUE_H
#define STACKTOP_CLI_RESCUE_H

#include "pipeline/session.h"
#include "profile/model/profile.h"

/*
 * Writes what the live screen showed to the user's cache folder and, unless `quiet`, says how to
 * open it. Each run has its own name, last.prof links to the latest, and only a few are kept. A
 * run that `failed` has a name apart, and pushes out no good one.
 */
void rescue_last_run(struct profile *profile, bool failed, bool quiet);

/*
 * For a run whose outputs could not be written: writes a new recording under TMPDIR, unless the
 * samples are in a file already. Returns its path, for the caller to free, or NULL.
 */
char *rescue_after_failure(struct session *session);

#endif
