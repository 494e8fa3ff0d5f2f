/* Keeps the samples of a live run whose outputs could not be written. */
#ifndef STACKTOP_CLI_RESCUE_H
#define STACKTOP_CLI_RESCUE_H

#include "pipeline/session.h"

/*
 * Writes a new recording under TMPDIR, unless the samples are in a file already. Returns its path,
 * for the caller to free, or NULL.
 */
char *rescue_samples(struct session *session);

#endif
