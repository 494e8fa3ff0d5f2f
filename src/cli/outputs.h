/* The destinations that -o names, each with its format. */
#ifndef STACKTOP_CLI_OUTPUTS_H
#define STACKTOP_CLI_OUTPUTS_H

#include "cli/keeping.h"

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
