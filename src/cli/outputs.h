/*
 * The destinations that -o names, each with its format. They are kept off the inputs and off each
 * other, under whatever names, and a run that came to nothing does not push out an earlier one.
 */
#ifndef STACKTOP_CLI_OUTPUTS_H
#define STACKTOP_CLI_OUTPUTS_H

#include "cli/command.h"
#include "format/io/atomic_file.h"

#include <stdio.h>

/* Runs before each command: no -o, or else standard output, may be an input or another output. */
bool outputs_check(const struct command *command, const struct settings *settings,
                   struct error *error);

/* Fails if writing to `path` would change this file, which turned out to be read as well. */
bool outputs_check_read_file(const char *path, dev_t device, ino_t inode, struct error *error);

enum run_worth {
    RUN_GOOD,
    RUN_FAILED_AT_ONCE, /* its output goes to NAME.failed if NAME is taken */
    RUN_EMPTY,          /* its output is dropped if NAME is taken */
    RUN_FILTERED_OUT,   /* likewise: it has samples, but the options select none */
};

/* Judges a launched command by its exit status, how long it ran, and the samples that it gave. */
enum run_worth outputs_judge_command(uint32_t status, uint64_t duration, uint64_t samples);

/* Judges a live run that has ended. */
enum run_worth outputs_judge_run(struct profile *profile);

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
 * no good, or if no sample is selected, earlier recordings and exports keep their names.
 */
bool outputs_write(const struct settings *settings, const struct output_plan *plan,
                   struct profile *profile, struct error *error);

/* Where a command prints text that is no export, with the same care as for an export. */
struct printout {
    FILE *stream;
    const char *path;
    char *chosen_path; /* owns `path` once printout_spare_earlier() has chosen it */
    struct atomic_file
        atomic; /* a file replaces an older one only once there is something to show */
    bool is_atomic;
};

/* Opens `path`, or standard error if that is NULL. */
bool printout_open(struct printout *printout, const char *path, struct error *error);

/* Call once, before delivery: the text of a run that was no good then replaces no file. */
void printout_spare_earlier(struct printout *printout, const struct settings *settings,
                            enum run_worth worth);

/* Delivers what has been printed so far, but replaces no file while the run may yet be no good. */
bool printout_flush(struct printout *printout, enum run_worth at_worst, struct error *error);

/* Delivers the rest. A reader that has left, such as `head`, is then no failure. */
bool printout_finish(struct printout *printout, struct error *error);

/* Releases a printout. One that was never flushed leaves no file. Accepts a zeroed one. */
void printout_close(struct printout *printout);

#endif
