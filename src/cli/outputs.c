#include "cli/outputs.h"

#include "base/text.h"
#include "cli/clashes.h"
#include "cli/options/option_values.h"
#include "format/io/destination.h"
#include "format/io/precious.h"
#include "format/io/rotation.h"
#include "format/output.h"

#include <string.h>

static const struct format *choose_format(const struct settings *settings, const char *path,
                                          const char *usual, bool live, struct error *error)
{
    const struct format *format = format_for_output(settings->format, path, error);
    if (format || settings->format)
        return format;
    /* Converting to an extension that we do not know is more likely a slip than a wish. */
    bool has_extension = strchr(text_base_name(path), '.') != NULL;
    if (live || !has_extension || !text_equal(usual, "folded"))
        return format_for_output(usual, NULL, error);
    error_set(error, error->kind, "%s, or pass --format", error->text);
    return NULL;
}

/* Any name will do for a recording, but some promise what it is not. */
static void warn_of_misleading_name(const struct settings *settings, const char *path)
{
    const char *dot = strrchr(path, '.');
    if (dot && text_list_has("png,jpg,pdf,htm,html", dot + 1) && !settings->format &&
        !settings->quiet)
        command_say("%s will be a recording, as there is no %s format; for a flame graph that a "
                    "browser opens, end the name in .svg",
                    path, dot);
}

static bool check_output(const struct settings *settings, struct planned_export output,
                         struct error *error)
{
    bool is_recording = output.format == &recording_format;
    if (!destination_check(output.path, output.format->is_binary, error) ||
        !precious_check(output.path, is_recording, error))
        return false;
    if (!is_recording || !destination_holds_data(output.path))
        return true;
    char *old = xasprintf("%s" ROTATION_OLD, output.path);
    bool is_free = clashes_check_derived(settings, old, error);
    if (!is_free)
        error_prefix(error, "cannot keep the earlier recording");
    free(old);
    return is_free;
}

static bool plan_outputs(struct settings *settings, const char *usual, bool live,
                         struct output_plan *plan, struct error *error)
{
    const struct word_list *paths = &settings->outputs;
    struct planned_export *exports =
        arena_alloc(&settings->storage, paths->count * sizeof *exports);
    plan->exports = exports;
    for (size_t i = 0; i < paths->count; i++) {
        struct planned_export output = {
            paths->items[i], choose_format(settings, paths->items[i], usual, live, error)};
        if (!output.format || !check_output(settings, output, error))
            return false;
        plan->uses_standard_output |= text_equal(output.path, "-");
        plan->replaces_earlier_run |= live && destination_holds_data(output.path);
        if (live)
            warn_of_misleading_name(settings, output.path);
        if (live && output.format == &recording_format)
            settings_add_word(settings, &plan->recordings, output.path);
        else
            exports[plan->export_count++] = output;
    }
    return true;
}

bool outputs_plan_live(struct settings *settings, struct output_plan *plan, struct error *error)
{
    if (!plan_outputs(settings, "prof", true, plan, error))
        return false;
    for (size_t i = 0; i < plan->recordings.count; i++)
        keeping_begin(settings, plan->recordings.items[i]);
    return true;
}

bool outputs_plan_offline(struct settings *settings, const char *usual, struct output_plan *plan,
                          struct error *error)
{
    if (settings->outputs.count == 0)
        settings_add_word(settings, &settings->outputs, "-");
    return plan_outputs(settings, usual, false, plan, error);
}

enum run_worth outputs_worth(const struct output_plan *plan, struct profile *profile)
{
    return plan->replaces_earlier_run ? keeping_judge(profile) : RUN_GOOD;
}

bool outputs_write(const struct settings *settings, const struct output_plan *plan,
                   struct profile *profile, struct error *error)
{
    struct export_request request = settings->request;
    request.profile = profile;
    enum run_worth worth = outputs_worth(plan, profile);
    keeping_settle(settings, worth);
    if (plan->export_count > 0 && query_event(&request.query, profile, error) == 0)
        return false;
    bool written = true;
    for (size_t i = 0; i < plan->export_count; i++) {
        struct error failure = {0};
        char *path = keeping_choose_path(settings, plan->exports[i].path, worth);
        bool done = !path || output_export(plan->exports[i].format, &request, path, &failure);
        free(path);
        if (done)
            continue;
        if (!written)
            command_say("%s", error->text);
        *error = failure;
        written = false;
    }
    return written;
}
