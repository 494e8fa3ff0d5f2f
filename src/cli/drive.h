/* Runs a session to its end without a screen, minding interrupts and showing progress. */
#ifndef STACKTOP_CLI_DRIVE_H
#define STACKTOP_CLI_DRIVE_H

#include "cli/options/settings.h"

/*
 * Returns when the session has finished. The first interrupt ends collection, the second skips
 * the debug info that is still to come and kills a command that is still being sampled, and the
 * third ends the program. A recording that is slow to be taken is left to session_close(), and an
 * interrupt then ends the program too.
 */
void drive_to_end(const struct settings *settings, struct session *session);

#endif
