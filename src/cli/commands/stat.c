/* stacktop stat: counters and a verdict. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/stat_run.h"
#include "cli/interrupts.h"
#include "cli/run.h"
#include "perf/target.h"

#define USUAL_EVENTS                                                                               \
    "task-clock,context-switches,cpu-migrations,page-faults,{cycles,instructions},"                \
    "{branches,branch-misses},{cache-references,cache-misses}"
#define DETAILED_EVENTS "{L1-dcache-loads,L1-dcache-load-misses},{LLC-loads,LLC-load-misses}"

static bool choose_style(const struct settings *settings, const char *path,
                         struct stat_style *style, struct error *error)
{
    const char *format = settings->format;
    if (!format && (settings->separator || (path && text_ends_with(path, ".csv"))))
        format = "csv";
    else if (!format)
        format = path && text_ends_with(path, ".json") ? "json" : "text";
    if (text_equal(format, "csv"))
        style->form = STAT_CSV;
    else if (text_equal(format, "json"))
        style->form = STAT_JSON;
    else if (!text_equal(format, "text"))
        return FAIL_USAGE(error, "stat cannot write '%s'; use --format text, csv or json", format);
    if (settings->separator && (style->form != STAT_CSV || !*settings->separator))
        return FAIL_USAGE(
            error, "-x sets the separator of CSV; give one, as in `-x ,`, and no other --format");
    style->separator = settings->separator ? settings->separator : ",";
    if (text_equal(style->separator, "\\t"))
        style->separator = "\t";
    style->only_counters = settings->capture.events.count > 0;
    return true;
}

static bool check_settings(const struct settings *settings, struct error *error)
{
    if (settings->outputs.count > 1)
        return FAIL_USAGE(error, "stat writes one output; give -o once");
    if (settings->repeat > 1 && settings->interval)
        return FAIL_USAGE(error, "intervals of several runs cannot be told apart; drop -r or -I");
    if (settings->repeat > 1 && !settings->capture.target.command && !settings->capture.duration)
        return FAIL_USAGE(error, "-r needs runs that end; add `-- COMMAND` or --duration SECS");
    return run_needs_target(settings, error);
}

static bool parse_events(struct stat_job *job, struct error *error)
{
    struct word_list texts = job->settings->capture.events;
    for (size_t i = 0; i < texts.count; i++)
        if (!event_list_parse(&job->events, texts.items[i], error))
            return false;
    return (texts.count > 0 || event_list_parse(&job->events, USUAL_EVENTS, error)) &&
           (!job->settings->detailed || event_list_parse(&job->events, DETAILED_EVENTS, error));
}

/* Under the names of perf_event_attr, as perf stat -vv has them. */
static void say_encoding(const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;
    command_say("%s is type=%u config=%#llx config1=%#llx config2=%#llx bp_type=%u exclude_user=%d "
                "exclude_kernel=%d exclude_hv=%d exclude_idle=%d exclude_host=%d exclude_guest=%d "
                "precise_ip=%d pinned=%d",
                spec->name, attr->type, (unsigned long long)attr->config,
                (unsigned long long)attr->config1, (unsigned long long)attr->config2, attr->bp_type,
                attr->exclude_user, attr->exclude_kernel, attr->exclude_hv, attr->exclude_idle,
                attr->exclude_host, attr->exclude_guest, attr->precise_ip, attr->pinned);
}

static void name_command(struct stat_job *job)
{
    const struct target_spec *target = &job->settings->capture.target;
    if (!target_spec_attaches(target))
        privacy_add_command(&job->title, target->command, job->settings->request.disclosure);
}

/* A millisecond of CPU time is what a sample usually stands for. */
static enum run_worth judge(const struct stat_job *job)
{
    const struct usage *usage = &job->total.usage;
    int status = job->command.has_ended && !job->command.was_asked ? job->command.status : 0;
    return keeping_judge_command((uint32_t)status, stat_figures_mean(&job->total, usage->span),
                                 (usage->user + usage->kernel) / MILLISECOND);
}

static bool run_all(struct stat_job *job, struct error *error)
{
    const struct settings *settings = job->settings;
    job->total = stat_figures_make(&job->events);
    job->interrupts = interrupts_open();
    name_command(job);
    for (size_t i = 0; settings->verbose && i < job->events.count; i++)
        say_encoding(&job->events.items[i]);
    for (uint32_t run = 0; run < MAX(settings->repeat, 1) && !job->was_interrupted; run++)
        if (!stat_run(job, error))
            return false;
    /* A program that adds up intervals must not meet their sum among them. */
    if (settings->interval && job->style.form != STAT_TEXT)
        return true;
    printout_spare_earlier(&job->printout, settings, judge(job));
    return stat_print(job->printout.stream, &job->style, &job->total, error) &&
           printout_finish(&job->printout, error);
}

int command_stat(struct settings *settings)
{
    struct error error = {0};
    struct stat_job job = {.settings = settings, .interrupts = -1};
    const char *path = settings->outputs.count > 0 ? settings->outputs.items[0] : NULL;
    bool done = check_settings(settings, &error) &&
                choose_style(settings, path, &job.style, &error) && parse_events(&job, &error) &&
                printout_open(&job.printout, path, &error) && run_all(&job, &error);
    printout_close(&job.printout);
    stat_figures_free(&job.total);
    event_list_free(&job.events);
    buffer_free(&job.title);
    file_close(&job.interrupts);
    int status = done ? STATUS_SUCCESS : command_fail(&error);
    stat_await_command(&job);
    return done ? job.status : status;
}
