/* A command that is forked, held before its exec while events are opened on it, and let go. */
#ifndef STACKTOP_SAMPLER_LAUNCH_H
#define STACKTOP_SAMPLER_LAUNCH_H

#include "base/error.h"
#include "os/proc.h"
#include "perf/config.h"
#include "sampler/launch_relay.h"
#include "sampler/launch_witness.h"

struct launch {
    pid_t pid;
    int exit_descriptor;    /* readable once it has ended; -1 on old kernels, which must poll */
    bool has_ended;         /* and was reaped, so that the next two are set */
    int status;             /* as a shell reports it */
    struct cpu_times times; /* exact, with the children that it waited for */

    const char *name;
    int channel; /* to the held child */
    bool own_group;
    struct relay relay;
    struct witness witness; /* if it shares our process group */
    uint64_t started;       /* as in struct proc_stat */
    struct pid_list heirs;  /* its descendants in our process group, when it was asked to end */
    bool heirs_were_asked;
    bool was_asked;   /* to end, by us or by the terminal */
    bool user_asked;  /* by a signal, unlike at the end of a --duration */
    bool ended_by_us; /* so that its status says nothing of it */
    bool was_killed;
    bool was_left; /* running, as it would not end */
};

/*
 * Forks `spec->command`, or fails with ERROR_NOT_FOUND. It gets default signal handling and our
 * present limits, and does not depend on us once released. With `spec->command_output` it gets a
 * session of its own, away from the terminal. A run must be able to end even if the command
 * does not, so it reaches our pipes through a relay.
 */
bool launch_hold(struct launch *launch, const struct target_spec *spec, struct error *error);

/* Lets the command exec, and returns when it has. */
bool launch_release(struct launch *launch, struct error *error);

/*
 * In place of launch_release(): lets the command exec, and returns when it is stopped with its
 * libraries mapped and none of its own code run. SIGCONT lets it go on. No ptrace is involved.
 */
bool launch_load(struct launch *launch, struct error *error);

/* Whether it has ended. It stays a zombie, whose /proc files can be read, until launch_reap(). */
bool launch_is_over(const struct launch *launch);

/* Waits for its end, and sets `status` and `times`. */
void launch_reap(struct launch *launch);

/* Sends it a signal: to its whole process group, if it has its own. */
void launch_signal(const struct launch *launch, int signal_number);

/* Sends SIGTERM, unless it has ended or has been asked before. */
void launch_ask_to_end(struct launch *launch);

/* Asks it to end by a signal that we got, unless it has been asked or got that signal too. */
void launch_pass_on(struct launch *launch, int signal_number, bool from_terminal);

/* Sends SIGKILL. Only for when the user has asked a second time. */
void launch_kill(struct launch *launch);

/*
 * Its pid while it runs. After that, if it was asked to end, the pid of a process that it has left
 * behind, which is asked in its turn: a shell dies without passing the request on. Otherwise 0.
 */
pid_t launch_survivor(struct launch *launch);

/*
 * Releases everything. A command that still runs is asked to end and given a moment, but never
 * killed. Returns its status, or 0 if it runs on or it was we who ended it.
 */
int launch_close(struct launch *launch);

#endif
