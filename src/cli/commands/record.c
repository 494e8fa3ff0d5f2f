#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/options/options.h"
#include "cli/outputs.h"
#include "cli/run.h"
#include "format/report/coverage.h"
#include "profile/model/weight.h"
#include "profile/query/analysis.h"

#include <sys/stat.h>
#include <unistd.h>

/* Less unsampled time is only the rounding of a few samples, and a shorter run says nothing. */
#define LEAST_UNSAMPLED (20 * MILLISECOND)
#define LEAST_SPAN (100 * MILLISECOND)

enum {
    /* Of one CPU. Time that was not sampled may be a hypervisor's, so more of it is let pass. */
    IDLE_FRACTION = 50,
    IDLE_UNSAMPLED_FRACTION = 10
};

static void describe_samples(const struct totals *totals, struct buffer *text)
{
    struct short_text stacks = coverage_of_stacks(totals);
    bool is_balance = totals->event.flags & EVENT_IS_BALANCE;
    if (totals->samples == 0 && (is_balance || totals->weight > totals->unreached)) {
        buffer_printf(text, "%s of %s", weight_text(&totals->event, totals->weight).text,
                      totals->event.name);
        return;
    }
    buffer_printf(text, "%s sample%s", units_count(totals->samples).text,
                  totals->samples == 1 ? "" : "s");
    if (totals->weight > totals->unreached)
        buffer_printf(text, " (%s of %s)",
                      weight_text(&totals->event, totals->weight - totals->unreached).text,
                      totals->event.name);
    if (*stacks.text)
        buffer_printf(text, ", stacks %s complete", stacks.text);
    buffer_printf(text, ", %s lost", units_count(totals->lost).text);
    if (totals->unsampled > 0)
        buffer_printf(text, ", %s not sampled", units_time(totals->unsampled).text);
}

static void explain_few_samples(const struct totals *totals)
{
    if (totals->event.kind != EVENT_CPU)
        return;
    uint64_t sampled = totals->weight - totals->unreached;
    bool mostly_unsampled = totals->unsampled > MAX(sampled, LEAST_UNSAMPLED);
    uint64_t span = totals->range.to - MIN(totals->range.from, totals->range.to);
    bool hardly_ran = span >= LEAST_SPAN && sampled < span / IDLE_FRACTION &&
                      totals->unsampled < span / IDLE_UNSAMPLED_FRACTION;
    bool explained_already = totals->lost > 0 || (totals->event.flags & EVENT_MISSES_KERNEL);
    if (mostly_unsampled && !explained_already)
        command_say("most CPU time was not sampled, as a thread that runs for less than one period "
                    "gets no sample; raise -F");
    if (hardly_ran || (!mostly_unsampled && totals->samples == 0))
        command_say("the target hardly ran; if it was waiting, --mode wall shows where");
}

static void print_summary(const struct settings *settings, const struct output_plan *plan,
                          struct profile *profile)
{
    struct analysis *analysis = analysis_new(profile);
    analysis_update(analysis, &(struct query){.mode = settings->request.query.mode});
    const struct totals *totals = analysis_totals(analysis);
    struct buffer text = {0};
    describe_samples(totals, &text);
    bool wrote_all = outputs_worth(plan, profile) == RUN_GOOD;
    for (size_t i = 0; wrote_all && i < settings->outputs.count; i++) {
        const char *path = settings->outputs.items[i];
        bool is_stream = text_equal(path, "-");
        struct stat status;
        buffer_printf(&text, "%s%s", i == 0 ? "; wrote " : ", ",
                      is_stream ? "to standard output" : path);
        if (!is_stream && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            buffer_printf(&text, " (%s)", units_bytes((uint64_t)status.st_size).text);
    }
    command_say("%s", buffer_text(&text));
    explain_few_samples(totals);
    buffer_free(&text);
    analysis_free(analysis);
}

int command_record(struct settings *settings)
{
    struct error error = {0};
    struct output_plan plan = {0};
    if (settings->outputs.count == 0)
        settings_add_word(settings, &settings->outputs, settings->format ? "-" : "stacktop.prof");
    if (!run_needs_target(settings, &error) || !outputs_plan_live(settings, &plan, &error))
        return command_fail(&error);
    if (plan.uses_standard_output)
        settings->capture.target.command_output = STDERR_FILENO;

    struct session *session = run_capture(settings, plan.recordings, &error);
    bool written = session && outputs_write(settings, &plan, session_profile(session), &error);
    if (written && !settings->quiet && !session_status(session).failure)
        print_summary(settings, &plan, session_profile(session));
    return run_close(session, written ? NULL : &error);
}
