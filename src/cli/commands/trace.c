/* stacktop trace: exact counts and latencies of calls, of a live target or from a recording. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/options/options.h"
#include "cli/outputs.h"
#include "cli/run.h"
#include "format/report/calls.h"
#include "os/machine.h"

#include <unistd.h>

/* Calls come far faster than samples, and a full ring turns exact counts into lower bounds. */
#define ALL_RINGS_BYTES (256 * MIB)
#define LARGEST_RING_BYTES (32 * MIB)
#define SMALLEST_RING_BYTES (4 * MIB)

struct trace_job {
    const char *path; /* of the printout; NULL for standard error */
    bool as_json;
    struct printout printout;
    struct output_plan plan;
};

static bool names_profile(const char *path)
{
    struct error ignored = {0};
    const struct format *format = format_for_output(NULL, path, &ignored);
    return format && format != &text_report_format && format != &json_report_format;
}

/* Takes the printout's path out of the settings, which keep those of recordings and exports. */
static bool sort_outputs(struct settings *settings, struct trace_job *job, struct error *error)
{
    struct word_list paths = settings->outputs;
    const char *format = settings->format;
    bool prints_format = text_equal(format, "json") || text_equal(format, "text");
    if (format && !prints_format && paths.count == 0)
        return FAIL_USAGE(error, "trace prints text or json; for --format %s, add -o FILE", format);
    settings->outputs = (struct word_list){0};
    for (size_t i = 0; i < paths.count; i++) {
        if ((format && !prints_format) || names_profile(paths.items[i]))
            settings_add_word(settings, &settings->outputs, paths.items[i]);
        else if (job->path)
            return FAIL_USAGE(error, "trace prints to one place; drop -o %s", paths.items[i]);
        else
            job->path = paths.items[i];
    }
    job->as_json = prints_format ? text_equal(format, "json")
                                 : job->path && text_ends_with(job->path, ".json");
    if (prints_format)
        settings->format = NULL;
    /* JSON holds the warnings, and nothing else may get between its lines. */
    settings->quiet |= job->as_json && !job->path;
    return true;
}

static uint32_t large_ring_pages(void)
{
    struct machine machine = machine_inspect();
    uint64_t bytes = LARGEST_RING_BYTES;
    while (bytes * machine.cpu_count > MIN(ALL_RINGS_BYTES, machine.lockable_bytes / 2))
        bytes /= 2;
    return bytes > SMALLEST_RING_BYTES ? (uint32_t)(bytes / (uint64_t)getpagesize()) : 0;
}

static struct session *trace_live(struct settings *settings, struct trace_job *job,
                                  struct error *error)
{
    struct capture_config *capture = &settings->capture;
    capture->trace_only = true;
    capture->system_calls |= capture->functions.count == 0;
    if (capture->system_calls && capture->ring_pages == 0)
        capture->ring_pages = large_ring_pages();
    if (!outputs_plan_live(settings, &job->plan, error))
        return NULL;
    if (job->plan.uses_standard_output)
        capture->target.command_output = STDERR_FILENO;
    return run_capture(settings, job->plan.recordings, error);
}

static bool print_calls(const struct settings *settings, struct trace_job *job,
                        struct profile *profile, struct error *error)
{
    printout_spare_earlier(&job->printout, settings, outputs_judge_run(profile));
    struct calls_request request = {.profile = profile,
                                    .query = &settings->request.query,
                                    .disclosure = settings->request.disclosure,
                                    .verbose = settings->verbose,
                                    .lists_calls = settings->lists_calls,
                                    .time_filter = settings->capture.time_filter};
    if (!job->as_json)
        calls_write_text(job->printout.stream, &request);
    return (!job->as_json || calls_write_json(job->printout.stream, &request, error)) &&
           printout_finish(&job->printout, error);
}

static struct session *trace_recorded(struct settings *settings, struct error *error)
{
    if (settings->outputs.count == 0)
        return run_load(settings, settings->arguments, error);
    FAIL_USAGE(error, "trace converts no files; use `stacktop export`");
    return NULL;
}

int command_trace(struct settings *settings)
{
    struct error error = {0};
    struct trace_job job = {0};
    bool is_recorded = !run_has_target(settings) && settings->arguments.count > 0;
    struct session *session = NULL;
    if (sort_outputs(settings, &job, &error) &&
        printout_open(&job.printout, job.path || !is_recorded ? job.path : "-", &error))
        session =
            is_recorded ? trace_recorded(settings, &error) : trace_live(settings, &job, &error);
    bool done = session && print_calls(settings, &job, session_profile(session), &error) &&
                outputs_write(settings, &job.plan, session_profile(session), &error);
    printout_close(&job.printout);
    return run_close(session, done ? NULL : &error);
}
