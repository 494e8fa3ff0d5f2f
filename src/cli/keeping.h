/* Keeps the files of earlier runs from being pushed out by a run that came to nothing. */
#ifndef STACKTOP_CLI_KEEPING_H
#define STACKTOP_CLI_KEEPING_H

#include "cli/options/settings.h"

enum run_worth {
    RUN_GOOD,
    RUN_FAILED_AT_ONCE, /* its output goes to NAME.failed if NAME is taken */
    RUN_EMPTY,          /* its output is dropped if NAME is taken */
};

/* Judges a launched command by its exit status, how long it ran, and the samples that it gave. */
enum run_worth keeping_judge_command(uint32_t status, uint64_t duration, uint64_t samples);

/* Judges a live run that has ended. */
enum run_worth keeping_judge(struct profile *profile);

/* Notes what has the name of a recording that is about to start, so that it can be put back. */
void keeping_begin(struct settings *settings, const char *path);

/*
 * Where the output for `path` of a run of this worth goes: there, to another name, or nowhere
 * (NULL). Tells the user unless it is `path`. The caller frees the result.
 */
char *keeping_choose_path(const struct settings *settings, const char *path, enum run_worth worth);

/* Puts the earlier recordings back unless the run was good. */
void keeping_settle(const struct settings *settings, enum run_worth worth);

/* Runs after each command, and puts back what a run that never started has moved. */
void keeping_end(struct settings *settings);

#endif
