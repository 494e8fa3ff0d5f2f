#include "view/display_actions.h"

#include "base/clock.h"
#include "profile/query/owners.h"
#include "view/figures.h"

static function_id heaviest_match(struct scene *scene)
{
    struct tree tree = analysis_tree(scene->results->analysis);
    function_id best = 0;
    uint64_t most = 0;
    for (const struct tree_node *node = tree.nodes; node < tree.nodes + tree.count; node++) {
        if ((best == 0 || node->cost.total > most) && scene_matches(scene, node->function)) {
            best = node->function;
            most = node->cost.total;
        }
    }
    return best;
}

bool display_actions_search(struct scene *scene, const char *pattern)
{
    struct error error = {0};
    if (*pattern && !search_set(&scene->search, pattern, &error)) {
        scene_warn(scene, "%s", error.text);
        return false;
    }
    scene_undo_all(scene, STEP_SEARCH);
    if (!*pattern) {
        search_clear(&scene->search);
        return false;
    }
    scene_add_step(scene, (struct view_step){STEP_SEARCH, pattern});
    search_measure(&scene->search, scene->profile, analysis_tree(scene->results->analysis));
    function_id match = heaviest_match(scene);
    if (match)
        scene_select(scene, match);
    else
        scene_warn(scene, "no function matches %s", pattern);
    return match != 0;
}

/* Takes a filter off if it is on, and says whether it was. */
static bool lift(struct scene *scene, enum filter_kind kind, const char *text)
{
    const struct view_step *step = scene_filter(scene, kind, text);
    if (step)
        scene_undo(scene, step);
    return step != NULL;
}

static struct filter function_filter(const struct scene *scene, enum filter_kind kind)
{
    const struct function *function = profile_function(scene->profile, scene->selection.function);
    bool any_module = !*function->module || scene->config.start.baseline;
    return (struct filter){kind, function->name, any_module ? NULL : function->module};
}

static void narrow_to_thread(struct scene *scene, const struct thread_record *thread)
{
    struct short_text number = units_decimal(thread->tid, 0);
    if (thread->tid && !scene->config.start.baseline) { /* another run has other ids */
        char *subject = xasprintf("%s%s%s", thread->name, *thread->name ? " " : "", number.text);
        scene_add_filter(scene, (struct filter){FILTER_TIDS, number.text}, subject);
        free(subject);
    } else if (*thread->name) {
        scene_add_filter(scene, (struct filter){FILTER_THREAD_NAMES, thread->name}, thread->name);
    } else {
        scene_warn(scene, "this profile does not tell threads apart");
    }
}

void display_actions_narrow_to_thread(struct scene *scene)
{
    struct scene_selection selection = scene->selection;
    struct short_text number = units_decimal(selection.tid ? selection.tid : selection.pid, 0);
    if (selection.pid && !selection.tid) {
        scene_add_filter(scene, (struct filter){FILTER_PIDS, number.text}, number.text);
        return;
    }
    struct query query = scene->results->query;
    query.thread_roots = false;
    if (selection.tid)
        query_add_filter(&query, (struct filter){FILTER_TIDS, number.text});
    else if (selection.thread_name)
        query_add_filter(&query, (struct filter){FILTER_THREAD_NAMES, selection.thread_name});
    else if (selection.function)
        query_add_filter(&query, function_filter(scene, FILTER_FOCUS));
    else if (selection.module)
        query_add_filter(&query, (struct filter){FILTER_MODULES, selection.module});
    struct analysis *analysis = analysis_new(scene->profile);
    analysis_update(analysis, &query);
    size_t count = 0;
    const struct thread_share *threads = analysis_threads(analysis, &count);
    struct thread_record bare = {.tid = selection.tid, .name = ""};
    narrow_to_thread(scene, count > 0 ? &threads[0].thread : &bare);
    analysis_free(analysis);
}

static void narrow_by_module(struct scene *scene, enum filter_kind kind)
{
    const char *module = scene->selection.module;
    if (lift(scene, kind, kind == FILTER_MODULES ? NULL : module))
        return;
    if (module)
        scene_add_filter(scene, (struct filter){kind, module}, module);
    else
        scene_warn(scene, "no module is known for this row; select a function that has one");
}

static void narrow_by_function(struct scene *scene, enum filter_kind kind)
{
    if (scene->selection.function == 0 || scene->selection.thread_name) {
        scene_warn_no_function(scene);
        return;
    }
    struct filter filter = function_filter(scene, kind);
    if (!scene_filter(scene, kind, filter.text))
        scene_add_filter(scene, filter, scene_name(scene, scene->selection.function));
}

/* Applies a filtering action to the selection. False for any other action. */
static bool narrow_act(struct scene *scene, enum action action)
{
    if (action == ACTION_THREAD) {
        if (!lift(scene, FILTER_TIDS, NULL) && !lift(scene, FILTER_THREAD_NAMES, NULL) &&
            !(scene->selection.pid && !scene->selection.tid && lift(scene, FILTER_PIDS, NULL)))
            display_actions_narrow_to_thread(scene);
    } else if (action == ACTION_MODULE || action == ACTION_FOLD_MODULE) {
        narrow_by_module(scene, action == ACTION_MODULE ? FILTER_MODULES : FILTER_FOLD_MODULE);
    } else if (action == ACTION_FOCUS) {
        narrow_by_function(scene, FILTER_FOCUS);
    } else if (action == ACTION_LEAVE_OUT || action == ACTION_DROP) {
        narrow_by_function(scene, action == ACTION_DROP ? FILTER_DROP : FILTER_LEAVE_OUT);
    } else if (action == ACTION_FOLD_RECURSION || action == ACTION_HIDE_IDLE) {
        enum filter_kind kind =
            action == ACTION_HIDE_IDLE ? FILTER_HIDE_IDLE : FILTER_FOLD_RECURSION;
        if (!lift(scene, kind, NULL))
            scene_add_filter(scene, (struct filter){kind}, NULL);
    } else {
        return false;
    }
    return true;
}

bool display_actions_undo(struct scene *scene, bool in_tree)
{
    for (size_t i = scene->settings->steps.count; i-- > 0;) {
        const struct view_step *step = &scene->settings->steps.items[i];
        if (step->kind == STEP_ZOOM && !in_tree)
            continue;
        scene_undo(scene, step);
        return true;
    }
    return false;
}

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
    scene_set_group(scene, groups[next].group);
    scene_say(scene, "grouped by %s", groups[next].name);
}

static uint32_t count_offered(const struct profile *profile)
{
    uint32_t count = 0;
    for (event_id id = 1; id <= profile_event_count(profile); id++)
        count += !(profile_event(profile, id)->flags & EVENT_IS_HIDDEN);
    return count;
}

static void next_event(struct scene *scene)
{
    uint32_t count = profile_event_count(scene->profile);
    if (count < 2) {
        scene_warn(scene, "there is only one event; sample several with -e EVENT,EVENT");
        return;
    }
    const struct event_record *event = &scene->results->totals.event;
    for (uint32_t tries = 0; tries == 0 || (tries < count && (event->flags & EVENT_IS_HIDDEN));
         tries++)
        event = profile_event(scene->profile, event->id % count + 1);
    scene_choose_event(scene, MODE_DEFAULT, event->name);
    scene_say(scene, "showing %s, event %u of %u", event->name, event->id,
              count_offered(scene->profile));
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

/* A cursor on code that is about to be hidden moves to the function that gets its time. */
static void toggle_mine(struct scene *scene)
{
    struct owner owner = analysis_owner(scene->results->analysis, scene->selection.function);
    if (owner.function && scene->cursor_used && !scene->settings->query.only_own)
        scene_select(scene, owner.function);
    scene_toggle(scene, ACTION_MINE);
    scene_undo_all(scene, STEP_ZOOM);
    if (scene->settings->query.only_own &&
        analysis_heaviest_owner(scene->results->analysis).function == 0)
        scene_warn(scene, "no code here looks like your own; name it with --own");
}

bool display_actions_apply(struct scene *scene, enum action action, bool in_tree)
{
    const struct scene_settings *settings = scene->settings;
    switch (action) {
    case ACTION_MINE:
        toggle_mine(scene);
        break;
    case ACTION_KERNEL:
    case ACTION_USER:
    case ACTION_INLINE:
    case ACTION_RUNTIME:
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
            scene_toggle(scene, action);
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
        return narrow_act(scene, action);
    }
    return true;
}
