/* What `stacktop stat` has measured, over one run, several runs or one interval. */
#ifndef STACKTOP_CLI_COMMANDS_STAT_FIGURES_H
#define STACKTOP_CLI_COMMANDS_STAT_FIGURES_H

#include "perf/counter_scale.h"
#include "perf/events/spec.h"
#include "profile/query/usage.h"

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

/* A figure derived from a counter, such as 1.25 "insn per cycle". No unit means there is none. */
struct stat_metric {
    double value;
    const char *unit;
};

/* Adds one measurement. */
void spread_add(struct spread *spread, double value);

/* The sample standard deviation; 0 for fewer than two measurements. */
double spread_deviation(const struct spread *spread);

/* The standard error of the mean, in percent of the mean, as perf stat shows it. */
double spread_percent(const struct spread *spread);

/* Figures of no runs yet for these events, which are borrowed. */
struct stat_figures stat_figures_make(const struct event_list *events);

/* Adds a run, with one value for each event. `usage->span` is its elapsed time. */
void stat_figures_add(struct stat_figures *figures, const struct counter_value *values,
                      const struct usage *usage);

/* The mean count, rounded. */
uint64_t stat_figure_value(const struct counter_figure *figure);

/* The mean per run of a sum over the runs. */
uint64_t stat_figures_mean(const struct stat_figures *figures, uint64_t sum);

/* The ratio or rate that makes a count mean something. */
struct stat_metric stat_figures_metric(const struct stat_figures *figures,
                                       const struct counter_figure *figure);

/* Instructions per cycle, or NAN unless both were counted. */
double stat_figures_ipc(const struct stat_figures *figures);

/* Releases the memory. */
void stat_figures_free(struct stat_figures *figures);

#endif
