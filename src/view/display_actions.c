/* The commands that change how the profile is shown. */
#include "base/clock.h"
#include "view/controls.h"
#include "view/widgets/figures.h"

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
        if (groups[i].group == scene->wanted.group)
            next = (i + 1) % COUNT_OF(groups);
    /* Ids differ from run to run, so two files have only the names of threads in common. */
    uint32_t skipped =
        scene->config.start.baseline ? GROUP_THREAD | GROUP_PROCESS : GROUP_THREAD_NAME;
    while (groups[next].group & skipped)
        next++;
    scene->wanted.group = groups[next].group;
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
        profile_event(scene->profile, scene->totals.event.id % count + 1);
    scene->wanted.event = event->name;
    scene->wanted.mode = MODE_DEFAULT;
    scene->mode_chosen = true;
    scene->cursor_used = false;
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
        if (scene->wanted.window == 0 || windows[i] < scene->wanted.window)
            next = windows[i];
    scene->wanted.window = next;
    if (next > 0)
        scene_say(scene, "showing the last %s s", figure_seconds(next).text);
    else
        scene_say(scene, "showing the whole run");
    for (const struct step *step;
         (step = steps_latest(&scene->steps, STEP_RANGE)) && step->range.to > 0;)
        steps_remove(&scene->steps, step);
}

static void toggle_freeze(struct scene *scene)
{
    if (!scene->frozen && !scene_is_live(scene)) {
        scene_warn(scene, "nothing to freeze; no more samples are coming");
        return;
    }
    scene->frozen = !scene->frozen;
    scene->frozen_at = scene->answered_until;
    if (scene->frozen)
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
    steps_remove_all(&scene->steps, STEP_RANGE);
    scene_select_range(scene, (struct time_range){profile_duration(scene->profile) + 1, 0});
    scene->frozen = false;
}

/* What is shown becomes the baseline, and what follows it (or else precedes it) is shown. */
static void set_baseline(struct scene *scene)
{
    struct step step = {STEP_BASELINE, .baseline = scene->totals.range};
    step.range = (struct time_range){step.baseline.to, 0};
    if (!scene_is_live(scene) && step.baseline.to >= profile_duration(scene->profile))
        step.range = (struct time_range){0, step.baseline.from};
    if (scene->totals.weight == 0 || (step.range.from == 0 && step.range.to == 0)) {
        scene_warn(scene, "a baseline needs a part of the run with samples; select one in the "
                          "Timeline, or compare two files with stacktop diff");
        return;
    }
    char *label = xasprintf("baseline: %s", figure_range(step.baseline).text);
    step.label = label;
    steps_push(&scene->steps, step);
    free(label);
    scene->frozen = false;
    scene->cursor_used = false;
}

static void toggle_baseline(struct scene *scene)
{
    if (scene->config.start.baseline)
        scene_warn(scene, "the first file is already the baseline");
    else if (steps_latest(&scene->steps, STEP_BASELINE))
        steps_remove_all(&scene->steps, STEP_BASELINE);
    else if (has_times(scene))
        set_baseline(scene);
}

static bool toggle_frames(struct query *wanted, enum action action)
{
    if (action == ACTION_KERNEL) {
        wanted->hide_kernel = !wanted->hide_kernel;
        wanted->hide_user &= !wanted->hide_kernel;
    } else if (action == ACTION_USER) {
        wanted->hide_user = !wanted->hide_user;
        wanted->hide_kernel &= !wanted->hide_user;
    } else if (action == ACTION_INLINE) {
        wanted->hide_inlined = !wanted->hide_inlined;
    } else {
        return false;
    }
    return true;
}

static bool is_selection_hidden(const struct scene *scene)
{
    if (scene->selection.function == 0)
        return false;
    uint32_t flags = profile_function(scene->profile, scene->selection.function)->flags;
    return flags & FRAME_KERNEL ? scene->wanted.hide_kernel : scene->wanted.hide_user;
}

bool showing_act(struct scene *scene, enum action action, bool in_tree)
{
    switch (action) {
    case ACTION_FULL_NAMES:
        scene->full_names = !scene->full_names;
        scene_say(scene, scene->full_names ? "full names" : "short names");
        return true;
    case ACTION_SORT:
        scene->by_total = !scene->by_total;
        scene_say(scene, "the Table is sorted by %s", scene->by_total ? "children" : "self");
        break;
    case ACTION_GROUP:
        if (in_tree)
            scene->wanted.thread_roots = !scene->wanted.thread_roots;
        else
            next_group(scene);
        break;
    case ACTION_INVERT:
        scene->inverted = !scene->inverted;
        steps_remove_all(&scene->steps, STEP_ZOOM);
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
        if (!toggle_frames(&scene->wanted, action))
            return false;
        scene->cursor_used &= !is_selection_hidden(scene);
    }
    scene->stale = true;
    return true;
}
