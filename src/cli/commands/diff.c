#include "format/report/diff.h"

#include "binary/elf/short_name.h"
#include "cli/command.h"
#include "cli/options/options.h"
#include "cli/outputs.h"
#include "cli/run.h"
#include "cli/stripped.h"
#include "format/io/rotation.h"
#include "format/report/report.h"
#include "profile/query/common_names.h"

#include <unistd.h>

/* Each recording keeps the one before it as NAME.old, as with perf. */
static void take_last_two_runs(struct settings *settings)
{
    bool has_own = access("stacktop.prof", F_OK) == 0;
    const char *before = has_own ? "stacktop.prof" ROTATION_OLD : "perf.data" ROTATION_OLD;
    if (access(before, F_OK) != 0)
        return;
    settings_add_word(settings, &settings->arguments, before);
    settings_add_word(settings, &settings->arguments, has_own ? "stacktop.prof" : "perf.data");
}

static bool prepare(struct settings *settings, bool on_screen, struct output_plan *plan,
                    struct error *error)
{
    if (settings->arguments.count == 0)
        take_last_two_runs(settings);
    if (settings->arguments.count != 2)
        return FAIL_USAGE(
            error, "diff takes two files; run `stacktop diff BEFORE AFTER`, or record twice here");
    if (!outputs_check(command_named("diff"), settings, error))
        return false;
    /* Two runs have their commands in common, but not their pids. */
    if (settings->request.query.group & GROUP_COMMAND)
        settings->request.query.group &= ~(uint32_t)GROUP_PROCESS;
    if (on_screen)
        return tui_check(error);
    if (!outputs_plan_offline(settings, "text", plan, error))
        return false;
    for (size_t i = 0; i < plan->export_count; i++) {
        if (!plan->exports[i].format->compares)
            return FAIL_USAGE(error,
                              "the %s format cannot hold a comparison; use text, json, csv, svg "
                              "or folded",
                              plan->exports[i].format->name);
    }
    return true;
}

/* The name of the default event of `profile`, if it is another event of `other`. */
static const char *default_found_in(const struct profile *profile, const struct profile *other)
{
    struct error ignored;
    struct query query = {.event = profile_event(profile, profile_default_event(profile))->name};
    event_id found = query_event(&query, other, &ignored);
    return found != 0 && found != profile_default_event(other) ? query.event : NULL;
}

static void choose_common_event(struct query *query, const struct profile *before,
                                const struct profile *after)
{
    if (!query->event && query->mode == MODE_DEFAULT)
        query->event = default_found_in(after, before);
    if (!query->event && query->mode == MODE_DEFAULT)
        query->event = default_found_in(before, after);
}

static bool is_regression(const struct settings *settings, struct comparison *comparison)
{
    if (settings->fail_above < 0)
        return false;
    const struct table_row *row = NULL;
    double rise = comparison_worst_rise(comparison, &row);
    if (rise <= settings->fail_above)
        return false;
    char *name = row ? report_row_name(row) : xstrdup("the profile");
    command_say("the cost of %s rose by %.1f%% of the whole, which is above --fail-above %g",
                short_name_brief(name).text, rise, settings->fail_above);
    free(name);
    return true;
}

/* Also refuses sides that cannot be compared, before anything is written or shown. */
static bool judge(const struct settings *settings, bool *regressed, struct error *error)
{
    struct diff diff;
    if (!diff_open(&diff, &settings->request, error))
        return false;
    const char *caveat = comparison_totals(diff.comparison)->caveat;
    if (caveat && !settings->quiet)
        command_say("%s", caveat);
    *regressed = is_regression(settings, diff.comparison);
    diff_close(&diff);
    return true;
}

static struct session *load(const struct settings *settings, size_t index, struct error *error)
{
    return run_load(settings, (struct word_list){&settings->arguments.items[index], 1}, error);
}

int command_diff(struct settings *settings)
{
    struct error error = {0};
    struct output_plan plan = {0};
    bool on_screen = run_wants_screen(settings) && settings->fail_above < 0;
    struct session *before =
        prepare(settings, on_screen, &plan, &error) ? load(settings, 0, &error) : NULL;
    settings->knows_of_stripped =
        before && stripped_files_matter(session_profile(before), &settings->request.query);
    struct session *after = before ? load(settings, 1, &error) : NULL;
    bool regressed = false;
    bool done = after != NULL;
    if (done) {
        struct export_request *request = &settings->request;
        request->baseline = session_profile(before);
        request->profile = session_profile(after);
        profiles_agree_on_names(request->baseline, request->profile);
        choose_common_event(&request->query, request->baseline, request->profile);
        request->baseline_query = request->query;
        done = judge(settings, &regressed, &error) &&
               (on_screen ? run_screen(settings, after, request->baseline, &error)
                          : outputs_write(settings, &plan, request->profile, &error));
    }
    int status = run_close(after, done ? NULL : &error);
    run_close(before, NULL);
    return status == STATUS_SUCCESS && regressed ? STATUS_REGRESSION : status;
}
