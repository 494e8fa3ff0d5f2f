#include "view/tabs.h"

#include "profile/model/calls.h"
#include "view/empty.h"

static const struct {
    const struct view_type *type;
    enum action action;
} views[VIEW_COUNT] = {
    [VIEW_TABLE] = {&table_view, ACTION_TABLE},
    [VIEW_TREE] = {&tree_view, ACTION_TREE},
    [VIEW_ICICLE] = {&icicle_view, ACTION_ICICLE},
    [VIEW_CALLERS] = {&callers_view, ACTION_CALLERS},
    [VIEW_TIMELINE] = {&timeline_view, ACTION_TIMELINE},
    [VIEW_SUMMARY] = {&summary_view, ACTION_SUMMARY},
    [VIEW_CALLS] = {&calls_view, ACTION_CALLS},
    [VIEW_LONGEST] = {&longest_view, ACTION_LONGEST},
    [VIEW_CHART] = {&chart_view, ACTION_CHART},
    [VIEW_ANNOTATE] = {&annotate_view, ACTION_ANNOTATE},
    [VIEW_HEALTH] = {&health_view, ACTION_HEALTH},
    [VIEW_HELP] = {&help_view, ACTION_HELP},
};

void tabs_init(struct tabs *tabs)
{
    *tabs = (struct tabs){.front = VIEW_TABLE, .outdated = true};
}

void tabs_free(struct tabs *tabs)
{
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        if (tabs->states[view] && views[view].type->release)
            views[view].type->release(tabs->states[view]);
        free(tabs->states[view]);
    }
}

const struct view_type *tabs_type(enum view_id view)
{
    return views[view].type;
}

enum action tabs_action(enum view_id view)
{
    return views[view].action;
}

static bool is_on_top(enum view_id view)
{
    return views[view].type->opens_on_top;
}

bool tabs_include(const struct tabs *tabs, const struct scene *scene, enum view_id view)
{
    if (view == tabs->front)
        return true;
    if (view == VIEW_LONGEST)
        return scene_event_of_kind(scene, EVENT_WAIT) ||
               profile_call_listing(scene->profile).count > 0;
    if (view == VIEW_CHART)
        return profile_duration(scene->profile) > 0;
    return view == VIEW_CALLS ? profile_traced_count(scene->profile) > 0 : !is_on_top(view);
}

bool tabs_is_usable(const struct tabs *tabs, const struct scene *scene)
{
    if (scene_is_loading(scene))
        return tabs->front == VIEW_HELP;
    return !tabs_type(tabs->front)->needs_samples || !empty_applies(scene);
}

void tabs_show(struct tabs *tabs, enum view_id view)
{
    if (view == tabs->front)
        return;
    if (is_on_top(view))
        tabs->under[view] = tabs->front < view ? tabs->front : VIEW_TABLE;
    tabs->front = view;
    tabs->outdated = true;
    tabs->arriving = true;
}

static void step_through_tabs(struct tabs *tabs, const struct scene *scene, bool forward)
{
    enum view_id view = tabs->front;
    while (is_on_top(view))
        view = tabs->under[view];
    do
        view = (view + (forward ? 1 : VIEW_COUNT - 1)) % VIEW_COUNT;
    while (is_on_top(view) || !tabs_include(tabs, scene, view));
    tabs_show(tabs, view);
}

bool tabs_act(struct tabs *tabs, const struct scene *scene, enum action action)
{
    if (is_on_top(tabs->front) && (action == ACTION_BACK || action == tabs_action(tabs->front))) {
        tabs->front = tabs->under[tabs->front];
        tabs->outdated = true;
        return true;
    }
    if (action == ACTION_NEXT_VIEW || action == ACTION_PREVIOUS_VIEW) {
        step_through_tabs(tabs, scene, action == ACTION_NEXT_VIEW);
        return true;
    }
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        if (views[view].action == action) {
            tabs_show(tabs, view);
            return true;
        }
    }
    return false;
}

void tabs_settle(struct tabs *tabs, struct scene *scene)
{
    const struct view_type *type = tabs_type(tabs->front);
    void **state = &tabs->states[tabs->front];
    if (!*state)
        *state = xcalloc(1, type->size);
    tabs->outdated |= scene_answer(scene, type->shows_tree);
    if (!tabs_is_usable(tabs, scene))
        return;
    struct scene_selection selection = scene->selection;
    if (tabs->outdated && type->update)
        type->update(*state, scene);
    if (tabs->arriving && type->arrive) {
        if (selection.function != 0)
            scene->selection = selection;
        type->arrive(*state, scene);
    }
    tabs->outdated = false;
    tabs->arriving = false;
}
