/*
 * The destinations that -o names, each with its format. They are kept off the inputs and off each
 * other, under whatever names, and a run that came to nothing does not push out an earlier one.
 */
#ifndef STACKTOP_CLI_OUTPUTS_H
#define STACKTOP_CLI_OUTPUTS_H

#include "cli/command.h"
#include "cli/options/settings.h"

/* Runs before each command: no -o, or else standard output, may be an input or another output. */
bool outputs_check(const struct command *command, const struct settings *settings,
                   struct error *error);

enum run_worth {
    RUN_GOOD,
    RUN_FAILED_AT_ONCE, /* its output goes to NAME.failed if NAME is taken */
    RUN_EMPTY,          /* its output is dropped if NAME is taken */
};

/* Judges a launched command by its exit status, how long it ran, and the samples that it gave. */
enum run_worth outputs_judge_command(uint32_t status, uint64_t duration, uint64_t samples);

/* Judges a live run that has ended. */
enum run_worth outputs_judge_run(struct profile *profile);

/*
 * Where the output for `path` of a run of this worth goes: there, to another name, or nowhere
 * (NULL). Tells the user unless it is `path`. The caller frees the result.
 */
char *outputs_choose_path(const struct settings *settings, const char *path, enum run_worth worth);

/* Runs after each command, and puts back what a run that never started has moved. */
void outputs_end(struct settings *settings);

struct planned_export {
    const char *path;
    const struct format *format;
};

/* Starts zeroed. Borrows from the settings. */
struct output_plan {
    struct word_list recordings;          /* written as the run goes */
    const struct planned_export *exports; /* written at its end */
    size_t export_count;
    bool uses_standard_output;
    bool replaces_earlier_run; /* the run is live, and a file has the name of an output */
};

/*
 * Plans the outputs of a live run, and checks that they can be written. A name whose extension
 * stands for no format is a recording.
 */
bool outputs_plan_live(struct settings *settings, struct output_plan *plan, struct error *error);

/*
 * Plans the outputs of a command that reads files: standard output unless -o is given, in the
 * format called `usual` unless --format or an extension says otherwise.
 */
bool outputs_plan_offline(struct settings *settings, const char *usual, struct output_plan *plan,
                          struct error *error);

/* What a run that has ended is worth. Any is good enough if it replaces nothing. */
enum run_worth outputs_worth(const struct output_plan *plan, struct profile *profile);

/*
 * Writes the exports. A failure does not keep the others from being written. After a run that was
 * no good, earlier recordings and exports keep their names.
 */
bool outputs_write(const struct settings *settings, const struct output_plan *plan,
                   struct profile *profile, struct error *error);

#endif
