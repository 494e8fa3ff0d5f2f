/* Where stat and trace print: standard error, since standard output is the command's, or -o. */
#ifndef STACKTOP_CLI_PRINTOUT_H
#define STACKTOP_CLI_PRINTOUT_H

#include "format/destination.h"

#include <stdio.h>

struct printout {
    FILE *stream;
    const char *path;
    struct draft draft; /* a file replaces an older one only once there is something to show */
    bool is_draft;
};

/* Opens `path`, or standard error if that is NULL. */
bool printout_open(struct printout *printout, const char *path, struct error *error);

/* Delivers what has been printed so far. */
bool printout_flush(struct printout *printout, struct error *error);

/* Releases a printout. One that was never flushed leaves no file. Accepts a zeroed one. */
void printout_close(struct printout *printout);

#endif
