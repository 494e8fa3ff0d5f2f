#include "cli/commands/stat_figures.h"

#include "base/clock.h"
#include "base/sums.h"

#include <math.h>

/* A generic hardware event as a share or multiple of another. */
static const struct ratio {
    uint64_t of;
    uint64_t to;
    double factor;
    const char *unit;
} ratios[] = {
    {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, 1, "insn per cycle"},
    {PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100, "% of all branches"},
    {PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, 100, "% of all cache refs"},
    {PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES, 100, "% of cycles"},
    {PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES, 100, "% of cycles"},
};

#define CACHE_MISS_BIT ((uint64_t)PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

void spread_add(struct spread *spread, double value)
{
    double distance = value - spread->mean;
    spread->mean += distance / (double)++spread->count;
    spread->squares += distance * (value - spread->mean);
}

double spread_deviation(const struct spread *spread)
{
    return spread->count > 1 ? sqrt(spread->squares / (double)(spread->count - 1)) : 0;
}

double spread_percent(const struct spread *spread)
{
    if (spread->mean <= 0)
        return 0;
    return 100 * spread_deviation(spread) / sqrt((double)spread->count) / spread->mean;
}

struct stat_figures stat_figures_make(const struct event_list *events)
{
    struct stat_figures figures = {0};
    VEC_EACH (spec, events)
        VEC_PUSH(&figures.counters, (struct counter_figure){.spec = spec});
    return figures;
}

void stat_figures_add(struct stat_figures *figures, const struct counter_value *values,
                      const struct usage *usage)
{
    VEC_EACH (figure, &figures->counters) {
        const struct counter_value *value = values++;
        if (value->state == COUNTER_COUNTED) {
            figure->latest = value->sum.value;
            spread_add(&figure->value, (double)value->sum.value);
        }
        spread_add(&figure->running, (double)value->sum.running);
        spread_add(&figure->running_share, counter_running_share(value));
        figure->state = figure->value.count > 0 ? COUNTER_COUNTED : value->state;
    }
    spread_add(&figures->elapsed, (double)usage->span);
    struct usage *sum = &figures->usage;
    *sum = (struct usage){.span = saturating_sum(sum->span, usage->span),
                          .user = saturating_sum(sum->user, usage->user),
                          .kernel = saturating_sum(sum->kernel, usage->kernel),
                          .runnable = saturating_sum(sum->runnable, usage->runnable),
                          .waiting = saturating_sum(sum->waiting, usage->waiting),
                          .threads = MAX(sum->threads, usage->threads)};
}

uint64_t stat_figure_value(const struct counter_figure *figure)
{
    if (figure->value.count < 2)
        return figure->latest;
    double mean = round(figure->value.mean);
    return mean < (double)UINT64_MAX ? (uint64_t)mean : UINT64_MAX;
}

uint64_t stat_figures_mean(const struct stat_figures *figures, uint64_t sum)
{
    return sum / MAX(figures->elapsed.count, 1);
}

/* The mean of another event that was counted at the same levels as `like`, or 0. */
static double counterpart(const struct stat_figures *figures, const struct perf_event_attr *like,
                          uint64_t config)
{
    VEC_EACH (other, &figures->counters) {
        const struct perf_event_attr *attr = &other->spec->attr;
        if (attr->type == like->type && attr->config == config &&
            attr->exclude_user == like->exclude_user &&
            attr->exclude_kernel == like->exclude_kernel)
            return other->value.mean;
    }
    return 0;
}

static struct stat_metric ratio_of(const struct stat_figures *figures,
                                   const struct counter_figure *figure)
{
    const struct perf_event_attr *attr = &figure->spec->attr;
    struct ratio ratio = {0};
    if (attr->type == PERF_TYPE_HW_CACHE && (attr->config & CACHE_MISS_BIT))
        ratio = (struct ratio){attr->config, attr->config ^ CACHE_MISS_BIT, 100, "% of accesses"};
    for (size_t i = 0; attr->type == PERF_TYPE_HARDWARE && i < COUNT_OF(ratios); i++)
        if (ratios[i].of == attr->config)
            ratio = ratios[i];
    double whole = ratio.unit ? counterpart(figures, attr, ratio.to) : 0;
    if (whole <= 0)
        return (struct stat_metric){0};
    return (struct stat_metric){ratio.factor * figure->value.mean / whole, ratio.unit};
}

static bool is_hardware(const struct counter_figure *figure, uint64_t config)
{
    return figure->spec->attr.type == PERF_TYPE_HARDWARE && figure->spec->attr.config == config;
}

struct stat_metric stat_figures_metric(const struct stat_figures *figures,
                                       const struct counter_figure *figure)
{
    double mean = figure->value.mean;
    double elapsed = figures->elapsed.mean;
    if (figure->state != COUNTER_COUNTED || elapsed <= 0 || figure->spec->scaled_unit)
        return (struct stat_metric){0};
    if (event_is_clock(figure->spec))
        return (struct stat_metric){mean / elapsed, "CPUs utilized"};
    if (is_hardware(figure, PERF_COUNT_HW_CPU_CYCLES) && figure->running.mean > 0)
        return (struct stat_metric){mean * figure->running_share.mean / figure->running.mean,
                                    "GHz"};
    struct stat_metric ratio = ratio_of(figures, figure);
    return ratio.unit ? ratio : (struct stat_metric){mean * (double)SECOND / elapsed, "/sec"};
}

double stat_figures_ipc(const struct stat_figures *figures)
{
    VEC_EACH (figure, &figures->counters) {
        struct stat_metric ratio = ratio_of(figures, figure);
        if (is_hardware(figure, PERF_COUNT_HW_INSTRUCTIONS) && figure->state == COUNTER_COUNTED &&
            ratio.unit)
            return ratio.value;
    }
    return NAN;
}

void stat_figures_free(struct stat_figures *figures)
{
    VEC_FREE(&figures->counters);
}
