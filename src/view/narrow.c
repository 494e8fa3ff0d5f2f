#include "view/narrow.h"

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

bool narrow_by_search(struct scene *scene, const char *pattern)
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

void narrow_to_selected_thread(struct scene *scene)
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

bool narrow_act(struct scene *scene, enum action action)
{
    if (action == ACTION_THREAD) {
        if (!lift(scene, FILTER_TIDS, NULL) && !lift(scene, FILTER_THREAD_NAMES, NULL) &&
            !(scene->selection.pid && !scene->selection.tid && lift(scene, FILTER_PIDS, NULL)))
            narrow_to_selected_thread(scene);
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

bool narrow_undo(struct scene *scene, bool in_tree)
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
