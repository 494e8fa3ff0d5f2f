/* The figures of `stacktop stat` as text, CSV or JSON. */
#ifndef STACKTOP_CLI_COMMANDS_STAT_PRINT_H
#define STACKTOP_CLI_COMMANDS_STAT_PRINT_H

#include "cli/commands/stat_figures.h"

#include <stdio.h>

enum stat_form {
    STAT_TEXT,
    STAT_CSV,
    STAT_JSON,
};

struct stat_style {
    enum stat_form form;
    const char *title;     /* what was counted */
    const char *separator; /* for CSV */
    bool only_counters;    /* CSV has no rows for the times and the verdict */
};

/* Prints a whole result, or one interval. The caller checks the stream. */
bool stat_print(FILE *out, const struct stat_style *style, const struct stat_figures *figures,
                struct error *error);

#endif
