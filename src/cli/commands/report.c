/* stacktop report, export and script: read files, and show them or write them in another form. */
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/run.h"
#include "profile/query/analysis.h"

/* An empty export does not explain itself, as a report does. */
static void warn_if_nothing_is_selected(const struct query *query, struct profile *profile)
{
    if (query->filter_count == 0 && query->range.from == 0 && query->range.to == 0)
        return;
    struct analysis *analysis = analysis_new(profile);
    analysis_update(analysis, query);
    const struct totals *totals = analysis_totals(analysis);
    if (totals->weight == 0 && totals->unfiltered > 0)
        command_say("no samples of %s pass the filters; `stacktop report` shows the names to use",
                    totals->event.name);
    else if (totals->weight == 0 && query->range.from > profile_duration(profile))
        command_say("--time starts after the run, which lasts %s; give seconds from its start",
                    units_time(profile_duration(profile)).text);
    analysis_free(analysis);
}

/* Writes in the format called `usual` unless told otherwise. Returns the exit status. */
static int convert_files(struct settings *settings, const char *usual)
{
    struct error error = {0};
    struct output_plan plan = {0};
    if (!outputs_plan_offline(settings, usual, &plan, &error))
        return command_fail(&error);
    struct session *session = run_load(settings, settings->arguments, &error);
    bool written = session && outputs_write(settings, &plan, session_profile(session), &error);
    if (written && !settings->quiet && !text_equal(usual, "text"))
        warn_if_nothing_is_selected(&settings->request.query, session_profile(session));
    return run_close(session, written ? NULL : &error);
}

int command_export(struct settings *settings)
{
    return convert_files(settings, "folded");
}

int command_script(struct settings *settings)
{
    settings->format = "script";
    return convert_files(settings, settings->format);
}

int command_report(struct settings *settings)
{
    if (!run_wants_screen(settings))
        return convert_files(settings, "text");
    struct error error = {0};
    struct session *session =
        tui_check(&error) ? run_open_files(settings, settings->arguments, &error) : NULL;
    bool shown = session && run_screen(settings, session, NULL, &error);
    return run_close(session, shown ? NULL : &error);
}
