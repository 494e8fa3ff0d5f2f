/* What keys and the mouse do to the screen. */
#include "view/controls.h"
#include "view/narrow.h"
#include "view/notices.h"
#include "view/saving.h"
#include "view/screen_state.h"
#include "view/widgets/prompt.h"

enum {
    WHEEL_STEPS = 3
};

static void *front_state(const struct screen *screen)
{
    return screen->deck.states[screen->deck.front];
}

/* Files are written from the profile as it is now, so the screen first catches up with it. */
static bool catch_up_for_saving(struct screen *screen)
{
    struct scene *scene = &screen->scene;
    if (scene_is_loading(scene)) {
        scene_warn(scene, "the profile is still being read; save it once it shows");
        return false;
    }
    scene->stale |= profile_revision(scene->profile) != scene->revision;
    settle(screen);
    return true;
}

static void accept_prompt(struct screen *screen, enum action action, const char *text)
{
    struct scene *scene = &screen->scene;
    if (action == ACTION_FREQUENCY) {
        collection_set_frequency(scene, text);
    } else if (action == ACTION_SAVE) {
        if (catch_up_for_saving(screen))
            save_as(scene, front_type(screen)->shows_tree, text);
    } else if (narrow_by_search(scene, text)) {
        scene->cursor_used = true;
        if (!front_type(screen)->lists_functions)
            deck_show(&screen->deck, scene, VIEW_TABLE);
        screen->deck.arriving = true;
    }
}

static void type_into_prompt(struct screen *screen, key_code key)
{
    enum action action = screen->prompt;
    enum prompt_state state = prompt_press(&screen->typed, key);
    if (state != PROMPT_EDITING)
        screen->prompt = ACTION_NONE;
    if (state == PROMPT_ACCEPTED)
        accept_prompt(screen, action, buffer_text(&screen->typed));
}

/* Some actions are of use only in one view, and bring it to the front. */
static void show_effect(struct screen *screen, enum action action)
{
    struct scene *scene = &screen->scene;
    bool refused = scene->message.size > 0 && scene->message_role == ROLE_WARNING;
    if ((action == ACTION_PROBE || action == ACTION_SYSTEM_CALLS) && !refused)
        deck_show(&screen->deck, scene, VIEW_CALLS);
    if ((action == ACTION_SORT || action == ACTION_GROUP) && !front_type(screen)->shows_tree)
        deck_show(&screen->deck, scene, VIEW_TABLE);
    if (action == ACTION_INVERT && !front_type(screen)->shows_tree)
        deck_show(&screen->deck, scene, VIEW_TREE);
    if (action == ACTION_INVERT || action == ACTION_FOCUS)
        screen->deck.arriving = true;
}

static bool is_match_action(enum action action)
{
    return action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH;
}

static bool act_in_view(struct screen *screen, enum action action)
{
    struct scene *scene = &screen->scene;
    const struct view_type *type = front_type(screen);
    if (!type->act || !deck_is_usable(&screen->deck, scene))
        return false;
    if (is_match_action(action) && type->lists_functions && !scene->search.pattern) {
        scene_warn(scene, "there is no search; %s starts one",
                   scene_key(scene, ACTION_SEARCH).text);
        return true;
    }
    bool was_used = scene->cursor_used;
    scene->cursor_used |= type->lists_functions;
    if (type->act(front_state(screen), scene, action))
        return true;
    scene->cursor_used = was_used;
    return false;
}

/* The view that an action belongs to, for when the one in front has no use for it. */
static enum view_id home_of(enum action action)
{
    switch (action) {
    case ACTION_EXPAND:
    case ACTION_COLLAPSE:
    case ACTION_EXPAND_ALL:
    case ACTION_COLLAPSE_ALL:
    case ACTION_HOTTEST:
        return VIEW_TREE;
    case ACTION_NEXT_MATCH:
    case ACTION_PREVIOUS_MATCH:
        return VIEW_TABLE;
    case ACTION_MARK:
        return VIEW_TIMELINE;
    default:
        return VIEW_COUNT;
    }
}

static void act_elsewhere(struct screen *screen, enum action action)
{
    enum view_id home = home_of(action);
    if (home == VIEW_COUNT || home == screen->deck.front)
        return;
    deck_show(&screen->deck, &screen->scene, home);
    settle(screen);
    act_in_view(screen, action);
}

static void act_on_screen(struct screen *screen, enum action action)
{
    struct scene *scene = &screen->scene;
    if (screen->deck.front == VIEW_HELP) { /* so that the effect shows */
        deck_act(&screen->deck, scene, ACTION_BACK);
        settle(screen);
    }
    bool in_tree = front_type(screen)->shows_tree;
    if (action == ACTION_BACK) {
        if (!narrow_undo(scene, in_tree))
            scene->warnings_read = notices_digest(scene->profile);
    } else if (action == ACTION_SNAPSHOT) {
        if (catch_up_for_saving(screen))
            save_snapshot(scene, in_tree);
    } else if (action == ACTION_SEARCH || action == ACTION_SAVE ||
               (action == ACTION_FREQUENCY && collection_is_ours(scene))) {
        screen->prompt = action;
        screen->typed.size = 0;
    } else if (narrow_act(scene, action) || showing_act(scene, action, in_tree) ||
               collection_act(scene, action)) {
        show_effect(screen, action);
    } else {
        act_elsewhere(screen, action);
    }
}

static enum reaction act(struct screen *screen, enum action action)
{
    struct scene *scene = &screen->scene;
    if (action == ACTION_QUIT && screen->deck.front == VIEW_HELP)
        action = ACTION_BACK;
    if (action == ACTION_QUIT || action == ACTION_REDRAW)
        return action == ACTION_QUIT ? REACTION_QUIT : REACTION_REPAINT;
    if (action == ACTION_ANNOTATE && screen->deck.front != VIEW_ANNOTATE &&
        (scene->selection.function == 0 ||
         (profile_function(scene->profile, scene->selection.function)->flags & FRAME_MARKER)))
        scene_warn_no_function(scene);
    else if (action != ACTION_NONE && !act_in_view(screen, action) &&
             !deck_act(&screen->deck, scene, action))
        act_on_screen(screen, action);
    return REACTION_DRAW;
}

static void point_in_view(struct screen *screen, struct keystroke mouse)
{
    struct pane body = screen->layout.body;
    mouse.x -= body.x;
    mouse.y -= body.y;
    if (mouse.key == PRESS_CLICK)
        screen->dragging = mouse.y >= 0 && mouse.y < body.height;
    if (screen->dragging && front_type(screen)->point &&
        deck_is_usable(&screen->deck, &screen->scene)) {
        screen->scene.cursor_used |= front_type(screen)->lists_functions;
        front_type(screen)->point(front_state(screen), &screen->scene, mouse);
    }
    screen->dragging &= mouse.key != PRESS_RELEASE;
}

static enum reaction use_mouse(struct screen *screen, struct keystroke mouse)
{
    if (mouse.key == PRESS_RIGHT_CLICK)
        return act(screen, ACTION_BACK);
    if (mouse.key == PRESS_WHEEL_UP || mouse.key == PRESS_WHEEL_DOWN) {
        for (int i = 0; i < WHEEL_STEPS; i++)
            act_in_view(screen, mouse.key == PRESS_WHEEL_UP ? ACTION_UP : ACTION_DOWN);
        return REACTION_DRAW;
    }
    point_in_view(screen, mouse);
    bool clicked = mouse.key == PRESS_CLICK;
    return act(screen, clicked ? layout_button_at(&screen->layout, mouse.x, mouse.y) : ACTION_NONE);
}

static enum reaction use_key(struct screen *screen, key_code key)
{
    struct scene *scene = &screen->scene;
    enum action action = keymap_action(scene->config.keymap, key);
    if (action == ACTION_NONE && key_is_text(key))
        scene_say(scene, "%s does nothing; %s lists the keys", key_name(key).text,
                  scene_key(scene, ACTION_HELP).text);
    return act(screen, action);
}

enum reaction screen_press(struct screen *screen, struct keystroke stroke)
{
    enum reaction reaction = REACTION_DRAW;
    if (stroke.key != PRESS_RELEASE) {
        screen->scene.message.size = 0;
        screen->message_since = 0;
    }
    if (screen->prompt != ACTION_NONE)
        type_into_prompt(screen, stroke.key);
    else if (stroke.key >= PRESS_WHEEL_UP)
        reaction = use_mouse(screen, stroke);
    else
        reaction = use_key(screen, stroke.key);
    collection_follow_range(&screen->scene);
    settle(screen);
    return reaction;
}
