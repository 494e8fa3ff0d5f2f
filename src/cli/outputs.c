#include "cli/outputs.h"

#include "base/text.h"
#include "cli/option_values.h"
#include "format/destination.h"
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

static bool plan_outputs(struct settings *settings, const char *usual, bool live,
                         struct output_plan *plan, struct error *error)
{
    const struct word_list *paths = &settings->outputs;
    struct planned_export *exports =
        arena_alloc(&settings->storage, paths->count * sizeof *exports);
    plan->exports = exports;
    for (size_t i = 0; i < paths->count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (text_equal(paths->items[earlier], paths->items[i]))
                return FAIL_USAGE(error, "-o %s is given twice; name each output once",
                                  paths->items[i]);
        }
        struct planned_export output = {
            paths->items[i], choose_format(settings, paths->items[i], usual, live, error)};
        if (!output.format || !destination_check(output.path, output.format->is_binary, error))
            return false;
        plan->uses_standard_output |= text_equal(output.path, "-");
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
    return plan_outputs(settings, "prof", true, plan, error);
}

bool outputs_plan_offline(struct settings *settings, const char *usual, struct output_plan *plan,
                          struct error *error)
{
    if (settings->outputs.count == 0)
        settings_add_word(settings, &settings->outputs, "-");
    return plan_outputs(settings, usual, false, plan, error);
}

bool outputs_write(const struct settings *settings, const struct output_plan *plan,
                   struct profile *profile, struct error *error)
{
    struct export_request request = settings->request;
    request.profile = profile;
    if (plan->export_count > 0 && query_event(&request.query, profile, error) == 0)
        return false;
    bool written = true;
    for (size_t i = 0; i < plan->export_count; i++) {
        struct error failure = {0};
        if (output_export(plan->exports[i].format, &request, plan->exports[i].path, &failure))
            continue;
        if (!written)
            command_say("%s", error->text);
        *error = failure;
        written = false;
    }
    return written;
}
