/* stacktop stat: attaches or launches, counts to the end, and prints the counters and a verdict. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/stat_figures.h"
#include "cli/interrupts.h"
#include "cli/outputs.h"
#include "cli/parting.h"
#include "cli/run.h"
#include "collect/usage/usage.h"
#include "perf/counter_set.h"
#include "perf/events/watchpoint.h"
#include "perf/target.h"
#include "sampler/launch.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

/* What the runs of one command line share. */
struct stat_job {
    const struct settings *settings;
    struct stat_style style;
    struct printout printout;
    int interrupts;
    struct event_list events;
    struct stat_figures total;
    struct buffer title;
    struct launch command; /* of the latest run */
    bool was_interrupted;
    int status; /* the first that a launched command failed with */
};

/* Threads take their runnable time with them, so it is collected as the run goes. */
#define SURVEY_PERIOD (100 * MILLISECOND)

/* What has been seen since some moment. */
struct stretch {
    uint64_t start;
    counter_mark mark;
    struct usage usage;
};

/* The counters at one moment. */
struct reading {
    uint64_t time;
    counter_mark mark;
};

struct run {
    struct stat_job *job;
    struct launch launch;
    struct target target;
    struct event_list located; /* the events with this run's addresses, if any needs one */
    struct counter_set counters;
    struct usage_meter *meter;
    bool is_loaded;
    uint64_t interrupted_at; /* 0 until then */
    uint64_t stop_due;
    struct stretch whole;
    struct stretch interval;
};

static bool counts_command(const struct run *run)
{
    return run->target.kind == TARGET_COMMAND;
}

static bool locate_symbols(struct run *run, struct error *error)
{
    VEC_EACH (spec, &run->job->events)
        VEC_PUSH(&run->located, *spec);
    run->is_loaded = counts_command(run) && event_list_has_symbols(&run->located);
    return (!run->is_loaded || launch_load(&run->launch, error)) &&
           event_list_locate(&run->located, &run->target, error);
}

static void warn_of_left_out(const struct run *run)
{
    char *warning = target_describe_left_out(&run->target);
    if (warning && !run->job->settings->quiet)
        command_say("%s", warning);
    free(warning);
}

static void name_attached(const struct run *run)
{
    const struct settings *settings = run->job->settings;
    const struct target *target = &run->target;
    bool is_process = settings->capture.target.processes || settings->capture.target.threads;
    char *name = is_process ? run_shown_name(target->roots.ids.items[0], target->name,
                                             settings->request.disclosure)
                            : xstrdup(target->name);
    buffer_add_text(&run->job->title, name);
    free(name);
}

static bool prepare(struct run *run, struct error *error)
{
    const struct target_spec *spec = &run->job->settings->capture.target;
    if (spec->command && !launch_hold(&run->launch, spec, error))
        return false;
    if (target_spec_attaches(spec))
        machine_raise_descriptor_limit();
    if (!target_resolve(&run->target, spec, run->launch.pid, error))
        return false;
    if (run->job->title.size == 0) {
        name_attached(run);
        warn_of_left_out(run);
    }
    run->job->style.title = buffer_text(&run->job->title);
    run->meter = usage_open(&run->target);
    return locate_symbols(run, error) &&
           counter_set_open(&run->counters, &run->located, &run->target,
                            counts_command(run) && !run->is_loaded, error);
}

static void survey(struct run *run)
{
    target_find_children(&run->target);
    struct usage_record reading = usage_read(run->meter);
    usage_add(&run->whole.usage, &reading);
    usage_add(&run->interval.usage, &reading);
}

/* The clock comes first here and last in take_reading(), so that no count exceeds its span. */
static void restart_stretch(const struct run *run, struct stretch *stretch)
{
    stretch->start = clock_now();
    counter_set_read(&run->counters, &stretch->mark);
    stretch->usage = (struct usage){0};
}

static void start_counting(struct run *run)
{
    usage_read(run->meter);
    restart_stretch(run, &run->whole);
    restart_stretch(run, &run->interval);
}

/* The caller frees the mark. */
static struct reading take_reading(const struct run *run)
{
    struct reading reading = {0};
    counter_set_read(&run->counters, &reading.mark);
    reading.time = clock_now();
    return reading;
}

/* The values, one for each event, from the stretch's start to `end`. */
static struct counter_value *end_stretch(const struct run *run, struct stretch *stretch,
                                         const struct reading *end)
{
    struct counter_value *values = xcalloc(run->located.count, sizeof *values);
    counter_set_between(&run->counters, &stretch->mark, &end->mark, values);
    stretch->usage.span = end->time - stretch->start;
    return values;
}

static void add_figures(const struct run *run, struct stat_figures *figures,
                        struct counter_value *values, const struct usage *usage)
{
    stat_figures_add(figures, values, usage);
    for (size_t i = 0; i < figures->counters.count; i++)
        figures->counters.items[i].misses_kernel = run->counters.counters.items[i].misses_kernel;
    free(values);
}

/* A millisecond of CPU time is what a sample usually stands for. */
static enum run_worth judge_usage(int status, uint64_t span, const struct usage *usage)
{
    return outputs_judge_command((uint32_t)status, span,
                                 (usage->user + usage->kernel) / MILLISECOND);
}

/* Takes the reading over, as the start of the next interval. */
static bool print_interval(struct run *run, struct reading end, struct error *error)
{
    struct stat_job *job = run->job;
    struct stat_figures figures = stat_figures_make(&job->events);
    struct counter_value *values = end_stretch(run, &run->interval, &end);
    add_figures(run, &figures, values, &run->interval.usage);
    figures.time = MAX(end.time - run->whole.start, 1);
    VEC_FREE(&run->interval.mark);
    run->interval = (struct stretch){end.time, end.mark};
    enum run_worth at_worst = judge_usage(run->launch.pid > 0, figures.time, &run->whole.usage);
    bool printed = stat_print(job->printout.stream, &job->style, &figures, error) &&
                   printout_flush(&job->printout, at_worst, error);
    stat_figures_free(&figures);
    return printed;
}

/* A command that is counted gets the first signal and a moment to finish; a second kills it. */
static void take_interrupt(struct run *run)
{
    struct interrupt interrupt;
    if (!interrupts_take(run->job->interrupts, &interrupt))
        return;
    uint64_t now = clock_now();
    if (run->interrupted_at == 0) {
        launch_pass_on(&run->launch, interrupt.number, interrupt.from_terminal);
        run->interrupted_at = now;
        run->stop_due = now + (counts_command(run) ? INTERRUPT_GRACE : 0);
        run->job->was_interrupted = true;
    } else if (interrupt.number != SIGHUP && now >= run->interrupted_at + INTERRUPT_ECHO_TIME) {
        launch_kill(&run->launch);
        run->stop_due = now;
    }
}

/* Waits until `deadline`, or less. False once the run is over. */
static bool wait_until(struct run *run, uint64_t deadline)
{
    bool has_command = run->launch.pid > 0;
    struct pollfd waits[] = {{run->job->interrupts, POLLIN, 0},
                             {has_command ? run->launch.exit_descriptor : -1, POLLIN, 0},
                             {counts_command(run) ? -1 : run->target.exit_descriptor, POLLIN, 0}};
    /* Before Linux 5.3 nothing wakes us at the command's end, and the elapsed time needs that. */
    if (has_command && waits[1].fd < 0)
        deadline = MIN(deadline, clock_now() + MILLISECOND);
    poll(waits, COUNT_OF(waits), clock_timeout_until(MIN(deadline, run->stop_due)));
    if (waits[0].revents)
        take_interrupt(run);
    return clock_now() < run->stop_due && !(has_command && launch_is_over(&run->launch)) &&
           (counts_command(run) || !target_is_gone(&run->target));
}

static bool sit_out_delay(struct run *run)
{
    uint64_t end = clock_now() + run->job->settings->capture.delay;
    bool goes_on = true;
    while (goes_on && clock_now() < end)
        goes_on = wait_until(run, MIN(end, clock_now() + SURVEY_PERIOD));
    start_counting(run);
    return goes_on;
}

static bool count_to_end(struct run *run, struct error *error)
{
    const struct settings *settings = run->job->settings;
    if (settings->capture.delay && !sit_out_delay(run))
        return true;
    uint64_t start = run->whole.start;
    uint64_t end = settings->capture.duration ? start + settings->capture.duration : UINT64_MAX;
    uint64_t next_print = settings->interval ? start + settings->interval : UINT64_MAX;
    uint64_t next_survey = start + SURVEY_PERIOD;
    while (wait_until(run, MIN(end, MIN(next_print, next_survey))) && clock_now() < end) {
        uint64_t now = clock_now();
        if (now < MIN(next_print, next_survey))
            continue;
        survey(run);
        next_survey = now + SURVEY_PERIOD;
        if (settings->interval == 0 || now < next_print)
            continue;
        next_print = now + settings->interval - (now - start) % settings->interval;
        if (!print_interval(run, take_reading(run), error))
            return false;
    }
    return true;
}

static uint64_t switches_of_children(void)
{
    struct rusage used = {0};
    getrusage(RUSAGE_CHILDREN, &used);
    return (uint64_t)used.ru_nvcsw + (uint64_t)used.ru_nivcsw;
}

/* The kernel tells a parent its child's exact times, and its switches without any privilege. */
static void use_final_account(struct run *run, struct counter_value *values)
{
    uint64_t earlier = switches_of_children();
    launch_reap(&run->launch);
    run->whole.usage.user = run->launch.times.user;
    run->whole.usage.kernel = run->launch.times.kernel;
    for (size_t i = 0; i < run->located.count; i++) {
        const struct event_spec *spec = &run->located.items[i];
        if (values[i].state == COUNTER_NOT_PERMITTED && spec->attr.type == PERF_TYPE_SOFTWARE &&
            spec->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES) {
            uint64_t ran = run->launch.times.user + run->launch.times.kernel;
            values[i] = (struct counter_value){.sum = {switches_of_children() - earlier, ran, ran}};
        }
    }
}

static bool conclude(struct run *run, struct error *error)
{
    const struct settings *settings = run->job->settings;
    struct reading end = take_reading(run);
    survey(run);
    struct counter_value *values = end_stretch(run, &run->whole, &end);
    bool saw_its_start = counts_command(run) && !settings->capture.delay && !run->is_loaded;
    if (saw_its_start && launch_is_over(&run->launch))
        use_final_account(run, values);
    add_figures(run, &run->job->total, values, &run->whole.usage);
    if (settings->interval)
        return print_interval(run, end, error);
    VEC_FREE(&end.mark);
    return true;
}

static bool let_go(struct run *run, struct error *error)
{
    start_counting(run);
    if (run->is_loaded)
        launch_signal(&run->launch, SIGCONT);
    return run->is_loaded || run->launch.pid <= 0 || launch_release(&run->launch, error);
}

/* Waits for the latest run's command to end, and sets `job->status`. Print the figures first. */
static void await_command(struct stat_job *job)
{
    int status = parting_wait(&job->command, NULL);
    if (job->status == 0)
        job->status = status;
    job->was_interrupted |= job->command.user_asked || job->command.was_left;
}

/* Adds a run to `job->total`, and prints its intervals if the settings ask for them. */
static bool run_once(struct stat_job *job, struct error *error)
{
    /* Two runs of a command must not overlap. */
    await_command(job);
    if (job->was_interrupted)
        return true;
    struct run run = {.job = job, .stop_due = UINT64_MAX};
    bool done = prepare(&run, error) && let_go(&run, error) && count_to_end(&run, error) &&
                conclude(&run, error);
    counter_set_close(&run.counters);
    usage_close(run.meter);
    job->command = run.launch;
    target_free(&run.target);
    event_list_free(&run.located);
    VEC_FREE(&run.whole.mark);
    VEC_FREE(&run.interval.mark);
    return done;
}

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

static enum run_worth judge(const struct stat_job *job)
{
    const struct usage *usage = &job->total.usage;
    int status = job->command.has_ended && !job->command.was_asked ? job->command.status : 0;
    return judge_usage(status, stat_figures_mean(&job->total, usage->span), usage);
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
        if (!run_once(job, error))
            return false;
    printout_spare_earlier(&job->printout, settings, judge(job));
    /* A program that adds up intervals must not meet their sum among them. */
    bool wants_total = !settings->interval || job->style.form == STAT_TEXT;
    return (!wants_total || stat_print(job->printout.stream, &job->style, &job->total, error)) &&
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
    await_command(&job);
    return done ? job.status : status;
}
