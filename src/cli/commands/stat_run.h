/* One run of `stacktop stat`: attaches or launches, and counts to the end. */
#ifndef STACKTOP_CLI_COMMANDS_STAT_RUN_H
#define STACKTOP_CLI_COMMANDS_STAT_RUN_H

#include "cli/commands/stat_print.h"
#include "cli/options/settings.h"
#include "cli/printout.h"
#include "sampler/launch.h"

/* What the runs of one command line share. */
struct stat_job {
    const struct settings *settings;
    struct stat_style style;
    struct printout printout;
    int interrupts;
    struct event_list events;
    struct stat_figures total;
    struct buffer title;
    struct launch command; /* of the latest run */
    bool was_interrupted;
    int status; /* the first that a launched command failed with */
};

/* Adds a run to `job->total`, and prints its intervals if the settings ask for them. */
bool stat_run(struct stat_job *job, struct error *error);

/* Waits for the latest run's command to end, and sets `job->status`. Print the figures first. */
void stat_await_command(struct stat_job *job);

#endif
