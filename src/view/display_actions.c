#include "view/display_actions.h"

#include "base/clock.h"
#include "view/figures.h"

static void next_group(struct scene *scene)
{
    static const struct {
        uint32_t group;
        const char *name;
    } groups[] = {
        {0, "function"},
        {GROUP_MODULE, "module"},
        {GROUP_THREAD_NAME, "thread name"},
        {GROUP_THREAD, "thread"},
        {GROUP_PROCESS, "process"},
        {GROUP_LINE | GROUP_FUNCTION | GROUP_MODULE, "source line"},
    };
    size_t next = 0;
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i].group == scene->settings->query.group)
            next = (i + 1) % COUNT_OF(groups);
    /* Ids differ from run to run, so two files have only the names of threads in common. */
    uint32_t skipped =
        scene->config.start.baseline ? GROUP_THREAD | GROUP_PROCESS : GROUP_THREAD_NAME;
    while (groups[next].group & skipped)
        next++;
    scene_set_group(scene, groups[next].group, scene->settings->query.thread_roots);
    scene->cursor_used = false;
    scene_say(scene, "grouped by %s", groups[next].name);
}

static void next_event(struct scene *scene)
{
    uint32_t count = profile_event_count(scene->profile);
    if (count < 2) {
        scene_warn(scene, "there is only one event; sample several with -e EVENT,EVENT");
        return;
    }
    const struct event_record *event =
        profile_event(scene->profile, scene->results->totals.event.id % count + 1);
    scene_choose_event(scene, MODE_DEFAULT, event->name);
    scene_say(scene, "showing %s, event %u of %u", event->name, event->id, count);
}

static bool has_times(struct scene *scene)
{
    if (profile_duration(scene->profile) > 0 || scene->status.sampling)
        return true;
    scene_warn(scene, "this profile has no times; a recording or a perf.data has them");
    return false;
}

static void next_window(struct scene *scene)
{
    static const uint64_t windows[] = {60 * SECOND, 30 * SECOND, 10 * SECOND, 5 * SECOND};
    if (!has_times(scene))
        return;
    uint64_t next = 0;
    for (size_t i = 0; i < COUNT_OF(windows) && next == 0; i++)
        if (scene->settings->query.window == 0 || windows[i] < scene->settings->query.window)
            next = windows[i];
    scene_set_window(scene, next);
    if (next > 0)
        scene_say(scene, "showing the last %s s", figure_seconds(next).text);
    else
        scene_say(scene, "showing the whole run");
}

static void toggle_freeze(struct scene *scene)
{
    if (!scene->settings->frozen && !scene_is_live(scene)) {
        scene_warn(scene, "nothing to freeze; no more samples are coming");
        return;
    }
    scene_set_frozen(scene, !scene->settings->frozen);
    if (scene->settings->frozen)
        scene_say(scene, "frozen; sampling goes on, and %s resumes",
                  scene_key(scene, ACTION_FREEZE).text);
}

static void zero(struct scene *scene)
{
    if (!scene_is_live(scene)) {
        scene_warn(scene, "nothing to zero; no more samples are coming");
        return;
    }
    if (!has_times(scene))
        return;
    scene_undo_all(scene, STEP_RANGE);
    scene_select_range(scene, (struct time_range){profile_duration(scene->profile) + 1, 0});
    scene_set_frozen(scene, false);
}

/* What is shown becomes the baseline, and what follows it (or else precedes it) is shown. */
static void set_baseline(struct scene *scene)
{
    struct view_step step = {STEP_BASELINE, .baseline = scene->results->totals.range};
    step.range = (struct time_range){step.baseline.to, 0};
    if (!scene_is_live(scene) && step.baseline.to >= profile_duration(scene->profile))
        step.range = (struct time_range){0, step.baseline.from};
    if (scene->results->totals.weight == 0 || (step.range.from == 0 && step.range.to == 0)) {
        scene_warn(scene, "a baseline needs a part of the run with samples; select one in the "
                          "Timeline, or compare two files with stacktop diff");
        return;
    }
    scene_add_step(scene, step);
    scene_set_frozen(scene, false);
    scene->cursor_used = false;
}

static void toggle_baseline(struct scene *scene)
{
    if (scene->config.start.baseline)
        scene_warn(scene, "the first file is already the baseline");
    else if (scene_step(scene, STEP_BASELINE))
        scene_undo_all(scene, STEP_BASELINE);
    else if (has_times(scene))
        set_baseline(scene);
}

static bool is_selection_hidden(const struct scene *scene)
{
    if (scene->selection.function == 0)
        return false;
    uint32_t flags = profile_function(scene->profile, scene->selection.function)->flags;
    return flags & FRAME_KERNEL ? scene->settings->query.hide_kernel
                                : scene->settings->query.hide_user;
}

bool display_actions_apply(struct scene *scene, enum action action, bool in_tree)
{
    const struct scene_settings *settings = scene->settings;
    switch (action) {
    case ACTION_KERNEL:
    case ACTION_USER:
    case ACTION_INLINE:
        scene_toggle(scene, action);
        scene->cursor_used &= !is_selection_hidden(scene);
        break;
    case ACTION_FULL_NAMES:
        scene_toggle(scene, action);
        scene_say(scene, settings->full_names ? "full names" : "short names");
        break;
    case ACTION_SORT:
        scene_toggle(scene, action);
        scene_say(scene, "the Table is sorted by %s", settings->by_total ? "children" : "self");
        break;
    case ACTION_INVERT:
        scene_toggle(scene, action);
        scene_undo_all(scene, STEP_ZOOM);
        break;
    case ACTION_GROUP:
        if (in_tree)
            scene_set_group(scene, settings->query.group, !settings->query.thread_roots);
        else
            next_group(scene);
        break;
    case ACTION_EVENT:
        next_event(scene);
        break;
    case ACTION_FREEZE:
        toggle_freeze(scene);
        break;
    case ACTION_ZERO:
        zero(scene);
        break;
    case ACTION_WINDOW:
        next_window(scene);
        break;
    case ACTION_BASELINE:
        toggle_baseline(scene);
        break;
    default:
        return false;
    }
    return true;
}
