/* A command that is forked, held before its exec while events are opened on it, and let go. */
#ifndef STACKTOP_CAPTURE_LAUNCH_H
#define STACKTOP_CAPTURE_LAUNCH_H

#include "base/error.h"
#include "capture/config.h"
#include "capture/proc.h"

struct launch {
    pid_t pid;
    int exit_descriptor;    /* readable once it has ended; -1 on old kernels, which must poll */
    bool has_ended;         /* and was reaped, so that the next two are set */
    int status;             /* as a shell reports it */
    struct cpu_times times; /* exact, with the children that it waited for */

    const char *name;
    int channel; /* to the held child */
    bool own_group;
    bool ended_by_us;
};

/* The executable file that a command of this name would run, or NULL. Free it. */
char *launch_find_program(const char *name);

/*
 * Forks `spec->command`, or fails with ERROR_NOT_FOUND. It gets default signal handling and our
 * present limits, and does not depend on us once released. With `spec->command_output` it gets a
 * session of its own, away from the terminal.
 */
bool launch_hold(struct launch *launch, const struct target_spec *spec, struct error *error);

/* Lets the command exec, and returns when it has. */
bool launch_release(struct launch *launch, struct error *error);

/* Whether it has ended. It stays a zombie, whose /proc files can be read, until launch_reap(). */
bool launch_is_over(const struct launch *launch);

/* Waits for its end, and sets `status` and `times`. */
void launch_reap(struct launch *launch);

/* Sends it a signal: to its whole process group, if it has its own. */
void launch_signal(const struct launch *launch, int signal_number);

/*
 * Ends the command if it still runs, by SIGTERM and then SIGKILL, and releases everything.
 * Returns its status, or 0 if it was we who ended it.
 */
int launch_close(struct launch *launch);

#endif
