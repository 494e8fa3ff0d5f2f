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
    [VIEW_ANNOTATE] = {&annotate_view, ACTION_ANNOTATE},
    [VIEW_HEALTH] = {&health_view, ACTION_HEALTH},
    [VIEW_HELP] = {&help_view, ACTION_HELP},
};

void deck_init(struct deck *deck)
{
    *deck = (struct deck){.front = VIEW_TABLE, .outdated = true};
}

void deck_free(struct deck *deck)
{
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        if (deck->states[view] && views[view].type->release)
            views[view].type->release(deck->states[view]);
        free(deck->states[view]);
    }
}

const struct view_type *deck_type(enum view_id view)
{
    return views[view].type;
}

enum action deck_action(enum view_id view)
{
    return views[view].action;
}

static bool is_on_top(enum view_id view)
{
    return views[view].type->opens_on_top;
}

bool deck_has_tab(const struct deck *deck, const struct scene *scene, enum view_id view)
{
    if (view == deck->front)
        return true;
    return view == VIEW_CALLS ? profile_traced_count(scene->profile) > 0 : !is_on_top(view);
}

bool deck_is_usable(const struct deck *deck, const struct scene *scene)
{
    if (scene_is_loading(scene))
        return deck->front == VIEW_HELP;
    return !deck_type(deck->front)->needs_samples || !empty_applies(scene);
}

static void bring_forward(struct deck *deck, struct scene *scene, enum view_id view)
{
    deck->front = view;
    deck->outdated = true;
    scene->stale |= scene->wanted.thread_roots;
}

void deck_show(struct deck *deck, struct scene *scene, enum view_id view)
{
    if (view == deck->front)
        return;
    if (is_on_top(view))
        deck->under[view] = deck->front < view ? deck->front : VIEW_TABLE;
    bring_forward(deck, scene, view);
    deck->arriving = true;
}

static void step_through_tabs(struct deck *deck, struct scene *scene, bool forward)
{
    enum view_id view = deck->front;
    while (is_on_top(view))
        view = deck->under[view];
    do
        view = (view + (forward ? 1 : VIEW_COUNT - 1)) % VIEW_COUNT;
    while (is_on_top(view) || !deck_has_tab(deck, scene, view));
    deck_show(deck, scene, view);
}

bool deck_act(struct deck *deck, struct scene *scene, enum action action)
{
    if (is_on_top(deck->front) && (action == ACTION_BACK || action == deck_action(deck->front))) {
        bring_forward(deck, scene, deck->under[deck->front]);
        return true;
    }
    if (action == ACTION_NEXT_VIEW || action == ACTION_PREVIOUS_VIEW) {
        step_through_tabs(deck, scene, action == ACTION_NEXT_VIEW);
        return true;
    }
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        if (views[view].action == action) {
            deck_show(deck, scene, view);
            return true;
        }
    }
    return false;
}

void deck_settle(struct deck *deck, struct scene *scene)
{
    const struct view_type *type = deck_type(deck->front);
    void **state = &deck->states[deck->front];
    if (!*state)
        *state = xcalloc(1, type->size);
    if (scene->stale) {
        scene_answer(scene, type->shows_tree);
        deck->outdated = true;
    }
    if (!deck_is_usable(deck, scene))
        return;
    struct selection selection = scene->selection;
    if (deck->outdated && type->update)
        type->update(*state, scene);
    if (deck->arriving && type->arrive) {
        if (selection.function != 0)
            scene->selection = selection;
        type->arrive(*state, scene);
    }
    deck->outdated = false;
    deck->arriving = false;
}
