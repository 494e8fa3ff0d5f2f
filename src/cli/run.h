/* The ways in which commands drive a session. */
#ifndef STACKTOP_CLI_RUN_H
#define STACKTOP_CLI_RUN_H

#include "cli/options/settings.h"
#include "cli/parting.h"

/* Whether the command line names anything to sample. */
bool run_has_target(const struct settings *settings);

/* Fails with a usage error unless it does. */
bool run_needs_target(const struct settings *settings, struct error *error);

/* The name of a running process as a printout may show it, for the caller to free. */
char *run_shown_name(pid_t pid, const char *name, enum disclosure disclosure);

/*
 * Starts reading files: stacktop.prof or perf.data if there are none. An executable among them is
 * taken as the program that wrote a gmon.out. NULL on failure.
 */
struct session *run_open_files(const struct settings *settings, struct word_list files,
                               struct error *error);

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

/* Samples the target on the screen until the user quits. Close `*session` even after a failure. */
bool run_capture_on_screen(const struct settings *settings, struct word_list recordings,
                           struct session **session, struct error *error);

/*
 * Closes a session (or NULL) and returns the exit status: that of the session's own failure or else
 * of `failure`, which it prints; with neither, that of the launched command. After `failure`,
 * samples that would otherwise be lost are rescued. Last, it waits for the command to end.
 */
int run_close(struct session *session, const struct error *failure);

/* As run_close(), and shows the command's held output while it ends. */
int run_close_showing(struct session *session, const struct error *failure,
                      struct held_output *held);

#endif
