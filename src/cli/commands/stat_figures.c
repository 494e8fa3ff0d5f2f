#include "cli/commands/stat_figures.h"

#include "base/clock.h"
#include "base/sums.h"
#include "base/text.h"
#include "base/units.h"
#include "format/io/csv.h"
#include "format/io/json_writer.h"
#include "profile/query/verdict.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A figure derived from a counter, such as 1.25 "insn per cycle". No unit means there is none. */
struct stat_metric {
    double value;
    const char *unit;
};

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

/* Adds one measurement. */
static void spread_add(struct spread *spread, double value)
{
    double distance = value - spread->mean;
    spread->mean += distance / (double)++spread->count;
    spread->squares += distance * (value - spread->mean);
}

/* The sample standard deviation; 0 for fewer than two measurements. */
static double spread_deviation(const struct spread *spread)
{
    return spread->count > 1 ? sqrt(spread->squares / (double)(spread->count - 1)) : 0;
}

/* The standard error of the mean, in percent of the mean, as perf stat shows it. */
static double spread_percent(const struct spread *spread)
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

/* The mean count, rounded. */
static uint64_t mean_count(const struct counter_figure *figure)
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

/* The ratio or rate that makes a count mean something. */
static struct stat_metric metric_of(const struct stat_figures *figures,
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

/* Instructions per cycle, or NAN unless both were counted. */
static double instructions_per_cycle(const struct stat_figures *figures)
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

static const char *const state_names[] = {
    [COUNTER_COUNTED] = "counted",
    [COUNTER_NOT_COUNTED] = "not counted",
    [COUNTER_NOT_SUPPORTED] = "not supported",
    [COUNTER_NOT_PERMITTED] = "not permitted",
};

static double in_seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)SECOND;
}

/* The unit that people read a counter in, or "". */
static const char *shown_unit(const struct event_spec *spec)
{
    if (event_is_clock(spec))
        return "msec";
    return spec->scaled_unit ? spec->scaled_unit : "";
}

static struct short_text shown_value(const struct counter_figure *figure, bool grouped)
{
    const struct event_spec *spec = figure->spec;
    uint64_t count = mean_count(figure);
    double scale = event_is_clock(spec) ? 1 / (double)MILLISECOND : spec->scale;
    struct short_text value = grouped ? units_count(count) : units_decimal(count, 0);
    if (figure->state != COUNTER_COUNTED)
        snprintf(value.text, sizeof value.text, grouped ? "%s" : "<%s>",
                 state_names[figure->state]);
    else if (scale != 1)
        snprintf(value.text, sizeof value.text, "%.2f", (double)count * scale);
    return value;
}

static void add_metric(struct buffer *line, struct stat_metric metric)
{
    if (text_equal(metric.unit, "/sec") && metric.value >= 1000)
        buffer_printf(line, "%9s /sec", units_scaled((uint64_t)fmin(metric.value, 1e18)).text);
    else if (metric.unit)
        buffer_printf(line, "%9.2f %s", metric.value, metric.unit);
}

static void print_line(FILE *out, const struct stat_figures *figures, struct buffer *line)
{
    while (line->size > 0 && line->bytes[line->size - 1] == ' ')
        line->size--;
    if (figures->time)
        fprintf(out, "%10.3f ", in_seconds(figures->time));
    text_write_safe(out, buffer_text(line));
    fputc('\n', out);
    line->size = 0;
}

static void print_counters(FILE *out, const struct stat_figures *figures, struct buffer *line)
{
    int name_width = 0;
    VEC_EACH (figure, &figures->counters)
        name_width = MAX(name_width, (int)strlen(figure->spec->name));
    VEC_EACH (figure, &figures->counters) {
        bool counted = figure->state == COUNTER_COUNTED;
        buffer_printf(line, "%18s %-4s %-*s ", shown_value(figure, true).text,
                      counted ? shown_unit(figure->spec) : "", name_width, figure->spec->name);
        size_t metric_end = line->size + strlen("123456.78 % of all cache refs");
        add_metric(line, metric_of(figures, figure));
        buffer_printf(line, "%*s", line->size < metric_end ? (int)(metric_end - line->size) : 0,
                      "");
        if (figure->value.count > 1)
            buffer_printf(line, " +- %.2f%%", spread_percent(&figure->value));
        if (counted && figure->running_share.mean < 1)
            buffer_printf(line, " (scaled from %.1f%%)", 100 * figure->running_share.mean);
        if (counted && figure->spec->cpus)
            buffer_add_text(line, " (whole machine)");
        print_line(out, figures, line);
    }
}

static void print_times(FILE *out, const struct stat_figures *figures)
{
    const struct usage *usage = &figures->usage;
    fprintf(out, "\n%18.6f s    elapsed", in_seconds(stat_figures_mean(figures, usage->span)));
    if (figures->elapsed.count > 1)
        fprintf(out, "  +- %.2f%%", spread_percent(&figures->elapsed));
    fprintf(out, "\n%18.6f s    user\n", in_seconds(stat_figures_mean(figures, usage->user)));
    fprintf(out, "%18.6f s    system\n", in_seconds(stat_figures_mean(figures, usage->kernel)));
    fprintf(out, "%18.6f s    runnable, waiting for a CPU\n\n",
            in_seconds(stat_figures_mean(figures, usage->runnable)));
}

/* What the user should know to read the figures, or NULL. */
static const char *caveat(const struct stat_figures *figures)
{
    const char *text = NULL;
    VEC_EACH (figure, &figures->counters) {
        if (figure->state == COUNTER_NOT_PERMITTED || figure->misses_kernel)
            return "what happens in the kernel is left out of the counts; run with sudo to see it";
        if (figure->state == COUNTER_NOT_COUNTED)
            text = "the hardware had no room for some events; count fewer, or in smaller groups";
    }
    return text;
}

static void add_verdict(struct buffer *line, const struct usage *usage)
{
    struct usage_shares shares = usage_shares(usage);
    buffer_printf(line, "Verdict: %s (user %.0f%%, kernel %.0f%%, runnable %.0f%%, waiting %.0f%%)",
                  verdict_name(verdict_of(usage)), shares.user, shares.kernel, shares.runnable,
                  shares.waiting);
}

static void print_text(FILE *out, const struct stat_style *style,
                       const struct stat_figures *figures)
{
    struct buffer line = {0};
    if (!figures->time) {
        buffer_printf(&line, "Counters for %s", style->title);
        if (figures->elapsed.count > 1)
            buffer_printf(&line, " (mean of %" PRIu64 " runs)", figures->elapsed.count);
        fputc('\n', out);
        print_line(out, figures, &line);
        fputc('\n', out);
    }
    print_counters(out, figures, &line);
    if (!figures->time)
        print_times(out, figures);
    add_verdict(&line, &figures->usage);
    print_line(out, figures, &line);
    if (!figures->time && caveat(figures))
        fprintf(out, "Note: %s.\n", caveat(figures));
    buffer_free(&line);
}

struct csv_row {
    struct short_text value;
    const char *unit;
    const char *name;
    double spread;
    uint64_t running;
    double running_share;
    struct stat_metric metric;
};

static void add_csv_text(struct buffer *line, const char *text, const char *separator)
{
    csv_add_field(line, text, strstr(text, separator) != NULL);
    buffer_add_text(line, separator);
}

/* In the columns of perf stat -x. */
static void print_row(FILE *out, const char *separator, const struct stat_figures *figures,
                      struct csv_row row)
{
    struct buffer line = {0};
    if (figures->time)
        buffer_printf(&line, "%.9f%s", in_seconds(figures->time), separator);
    add_csv_text(&line, row.value.text, separator);
    add_csv_text(&line, row.unit, separator);
    add_csv_text(&line, row.name, separator);
    if (figures->elapsed.count > 1 && !isnan(row.spread))
        buffer_printf(&line, "%.2f%%", row.spread);
    if (figures->elapsed.count > 1)
        buffer_add_text(&line, separator);
    buffer_printf(&line, "%" PRIu64 "%s%.2f%s", row.running, separator, 100 * row.running_share,
                  separator);
    if (row.metric.unit)
        buffer_printf(&line, "%.3f", row.metric.value);
    buffer_add_text(&line, separator);
    add_csv_text(&line, row.metric.unit ? row.metric.unit : "", separator);
    line.size -= strlen(separator);
    fprintf(out, "%s\n", buffer_text(&line));
    buffer_free(&line);
}

static void print_csv(FILE *out, const struct stat_style *style, const struct stat_figures *figures)
{
    VEC_EACH (figure, &figures->counters)
        print_row(out, style->separator, figures,
                  (struct csv_row){shown_value(figure, false), shown_unit(figure->spec),
                                   figure->spec->name, spread_percent(&figure->value),
                                   (uint64_t)figure->running.mean, figure->running_share.mean,
                                   metric_of(figures, figure)});
    if (style->only_counters)
        return;
    const struct usage *usage = &figures->usage;
    uint64_t elapsed = stat_figures_mean(figures, usage->span);
    struct csv_row rows[] = {
        {units_decimal(elapsed, 0), "ns", "duration_time", spread_percent(&figures->elapsed)},
        {units_decimal(stat_figures_mean(figures, usage->user), 0), "ns", "user_time", NAN},
        {units_decimal(stat_figures_mean(figures, usage->kernel), 0), "ns", "system_time", NAN},
        {.unit = "", .name = "verdict", .spread = NAN},
    };
    struct short_text *verdict = &rows[COUNT_OF(rows) - 1].value;
    snprintf(verdict->text, sizeof verdict->text, "%s", verdict_name(verdict_of(usage)));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i].running = elapsed;
        rows[i].running_share = 1;
        print_row(out, style->separator, figures, rows[i]);
    }
}

static void put_counter(struct json_writer *json, const struct stat_figures *figures,
                        const struct counter_figure *figure)
{
    const struct event_spec *spec = figure->spec;
    json_open_object(json, NULL);
    json_put_string(json, "name", spec->name);
    if (figure->state != COUNTER_COUNTED)
        json_put_null(json, "value");
    else if (spec->scale != 1)
        json_put_double(json, "value", figure->value.mean * spec->scale);
    else
        json_put_u64(json, "value", mean_count(figure));
    json_put_double(json, "running_share", figure->running_share.mean);
    json_put_string(json, "unit", spec->scaled_unit ? spec->scaled_unit : spec->unit);
    json_put_string(json, "state", state_names[figure->state]);
    json_put_bool(json, "user_only", figure->misses_kernel);
    if (figure->value.count > 1)
        json_put_double(json, "stddev", spread_deviation(&figure->value) * spec->scale);
    struct stat_metric metric = metric_of(figures, figure);
    if (metric.unit) {
        json_put_double(json, "metric", metric.value);
        json_put_string(json, "metric_unit", metric.unit);
    }
    json_close_object(json);
}

static bool print_json(FILE *out, const struct stat_figures *figures, struct error *error)
{
    struct json_writer *json = json_writer_new(out, figures->time == 0, error);
    if (!json)
        return false;
    const struct usage *usage = &figures->usage;
    json_open_object(json, NULL);
    if (figures->time)
        json_put_u64(json, "time", figures->time);
    json_put_u64(json, "elapsed", stat_figures_mean(figures, usage->span));
    json_put_u64(json, "user", stat_figures_mean(figures, usage->user));
    json_put_u64(json, "system", stat_figures_mean(figures, usage->kernel));
    json_put_u64(json, "runnable", stat_figures_mean(figures, usage->runnable));
    json_put_string(json, "verdict", verdict_name(verdict_of(usage)));
    json_put_double(json, "ipc", instructions_per_cycle(figures));
    json_put_u64(json, "runs", figures->elapsed.count);
    if (figures->elapsed.count > 1)
        json_put_double(json, "elapsed_stddev", spread_deviation(&figures->elapsed));
    json_open_array(json, "counters");
    VEC_EACH (figure, &figures->counters)
        put_counter(json, figures, figure);
    json_close_array(json);
    json_close_object(json);
    json_writer_finish(json);
    return true;
}

bool stat_print(FILE *out, const struct stat_style *style, const struct stat_figures *figures,
                struct error *error)
{
    if (style->form == STAT_JSON)
        return print_json(out, figures, error);
    if (style->form == STAT_CSV)
        print_csv(out, style, figures);
    else
        print_text(out, style, figures);
    return true;
}
