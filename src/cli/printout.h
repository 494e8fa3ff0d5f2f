/* Where a command prints text that is no export, with the same care as for an export. */
#ifndef STACKTOP_CLI_PRINTOUT_H
#define STACKTOP_CLI_PRINTOUT_H

#include "cli/outputs.h"
#include "format/io/atomic_file.h"

#include <stdio.h>

struct printout {
    FILE *stream;
    const char *path;
    char *chosen_path;  /* owns `path` once printout_spare_earlier() has chosen it */
    struct draft draft; /* a file replaces an older one only once there is something to show */
    bool is_draft;
};

/* Opens `path`, or standard error if that is NULL. */
bool printout_open(struct printout *printout, const char *path, struct error *error);

/* Call once, before delivery: the text of a run that was no good then replaces no file. */
void printout_spare_earlier(struct printout *printout, const struct settings *settings,
                            enum run_worth worth);

/* Delivers what has been printed so far. */
bool printout_flush(struct printout *printout, struct error *error);

/* Delivers the rest. A reader that has left, such as `head`, is then no failure. */
bool printout_finish(struct printout *printout, struct error *error);

/* Releases a printout. One that was never flushed leaves no file. Accepts a zeroed one. */
void printout_close(struct printout *printout);

#endif
