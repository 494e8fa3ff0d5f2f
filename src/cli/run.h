/* The ways in which commands drive a session. */
#ifndef STACKTOP_CLI_RUN_H
#define STACKTOP_CLI_RUN_H

#include "cli/settings.h"

/* Reads and merges files to their end, and prints their warnings. NULL on failure. */
struct session *run_load(const struct settings *settings, struct word_list files,
                         struct error *error);

/*
 * Samples the target without a screen until it ends, the duration is over or the user interrupts,
 * and prints the warnings. NULL if it could not start; a later failure shows in run_close().
 */
struct session *run_capture(const struct settings *settings, struct word_list recordings,
                            struct error *error);

/* Whether a command that can print instead should open the screen. */
bool run_wants_screen(const struct settings *settings);

/* Shows a session on the screen, set against `baseline` unless that is NULL. */
bool run_screen(const struct settings *settings, struct session *session, struct profile *baseline,
                struct error *error);

/*
 * Closes a session (or NULL) and returns the exit status: that of `failure`, which it prints,
 * unless that is NULL; else of the session's own failure; else of the launched command.
 */
int run_close(struct session *session, const struct error *failure);

#endif
