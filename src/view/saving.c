#include "view/saving.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "format/output.h"
#include "profile/model/calls.h"

/* Narrows a query to the zoomed branch, whose names go into `names`. */
static void add_zoom(struct scene *scene, struct query *query, struct buffer *names)
{
    struct tree tree = scene_tree(scene).tree;
    struct tree_path path = {0};
    tree_path_set(&path, tree, scene_zoom(scene, tree));
    VEC_EACH (frame, &path.frames) {
        const struct function *function = profile_function(scene->profile, frame->function);
        if (function->flags & FRAME_THREAD)
            query_add_filter(query, (struct filter){FILTER_THREAD_NAMES, function->name});
        else
            buffer_printf(names, "%s%s", names->size ? "\n" : "", function->name);
    }
    enum filter_kind kind = scene->settings->inverted ? FILTER_LEAF_BRANCH : FILTER_BRANCH;
    if (names->size > 0)
        query_add_filter(query, (struct filter){kind, buffer_text(names)});
    tree_path_free(&path);
}

/* `storage` holds text that the request borrows. */
static struct export_request what_is_shown(struct scene *scene, bool in_tree,
                                           struct buffer *storage)
{
    struct export_request request = scene_request(scene);
    request.inverted = in_tree && scene->settings->inverted;
    if (in_tree)
        add_zoom(scene, &request.query, storage);
    request.baseline_query = request.query;
    request.baseline_query.range = scene->results->baseline_query.range;
    request.baseline_query.window = 0;
    return request;
}

static bool has_something(struct scene *scene)
{
    if (scene->results->totals.weight > 0 || scene->results->totals.samples > 0)
        return true;
    scene_warn(scene, "nothing was saved, since no samples are shown");
    return false;
}

/* Names the range, since a file with a part of the run is easily taken for all of it. */
static void say_saved(struct scene *scene, const struct query *query, const char *files)
{
    uint64_t duration = profile_duration(scene->profile);
    struct time_range range = query_range(query, scene->profile);
    if (range.from == 0 && (query->range.to == 0 || range.to >= duration))
        scene_say(scene, "saved %s", files);
    else
        scene_say(scene, "saved only %s to %s s of %s: %s",
                  units_decimal(range.from / MILLISECOND, 3).text,
                  units_decimal(range.to / MILLISECOND, 3).text, units_time(duration).text, files);
}

void save_snapshot(struct scene *scene, bool in_tree)
{
    if (!has_something(scene))
        return;
    struct buffer storage = {0};
    struct error error = {0};
    struct export_request request = what_is_shown(scene, in_tree, &storage);
    char *name = output_snapshot(&request, &error);
    char *files = name ? xasprintf("%s.folded and %s.svg", name, name) : NULL;
    if (files)
        say_saved(scene, &request.query, files);
    else
        scene_warn(scene, "%s", error.text);
    free(files);
    free(name);
    buffer_free(&storage);
}

void save_as(struct scene *scene, bool in_tree, const char *path)
{
    if (!*path || (profile_traced_count(scene->profile) == 0 && !has_something(scene)))
        return;
    const char *home = getenv("HOME");
    char *full =
        home && text_starts_with(path, "~/") ? xasprintf("%s%s", home, path + 1) : xstrdup(path);
    struct buffer storage = {0};
    struct error error = {0};
    struct export_request request = what_is_shown(scene, in_tree, &storage);
    const struct format *format = format_for_output(NULL, full, &error);
    if (format && output_export_new(format, &request, full, &error))
        say_saved(scene, &request.query, full);
    else
        scene_warn(scene, "%s", error.text);
    buffer_free(&storage);
    free(full);
}
