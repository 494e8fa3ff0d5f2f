/* What `stacktop stat` has measured over one run, several or an interval, as text, CSV or JSON. */
#ifndef STACKTOP_CLI_COMMANDS_STAT_FIGURES_H
#define STACKTOP_CLI_COMMANDS_STAT_FIGURES_H

#include "perf/counter_set.h"
#include "perf/events/spec.h"
#include "profile/query/usage.h"

#include <stdio.h>

/* A running mean and variance. Starts zeroed. */
struct spread {
    uint64_t count;
    double mean;
    double squares; /* the sum of the squared distances from the mean */
};

struct counter_figure {
    const struct event_spec *spec;
    enum counter_state state; /* COUNTER_COUNTED if it was in any run */
    bool misses_kernel;
    uint64_t latest; /* exact, unlike the mean */
    struct spread value;
    struct spread running;
    struct spread running_share;
};

struct stat_figures {
    VEC(struct counter_figure) counters;
    struct spread elapsed;
    struct usage usage; /* summed over the runs */
    uint64_t time;      /* an interval's end, from the start of counting; else 0 */
};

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

/* Figures of no runs yet for these events, which are borrowed. */
struct stat_figures stat_figures_make(const struct event_list *events);

/* Adds a run, with one value for each event. `usage->span` is its elapsed time. */
void stat_figures_add(struct stat_figures *figures, const struct counter_value *values,
                      const struct usage *usage);

/* The mean per run of a sum over the runs. */
uint64_t stat_figures_mean(const struct stat_figures *figures, uint64_t sum);

/* Releases the memory. */
void stat_figures_free(struct stat_figures *figures);

/* Prints a whole result, or one interval. The caller checks the stream. */
bool stat_print(FILE *out, const struct stat_style *style, const struct stat_figures *figures,
                struct error *error);

#endif
