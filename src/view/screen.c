#include "view/screen.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/model/calls.h"
#include "view/display_actions.h"
#include "view/empty.h"
#include "view/layout.h"
#include "view/notices.h"
#include "view/sampler_actions.h"
#include "view/saving.h"
#include "view/widgets/prompt.h"

#include <string.h>

/* How much of a live run passes before good news gives the detail line back. */
#define MESSAGE_LIFE (15 * SECOND)

enum {
    WHEEL_STEPS = 3
};

struct screen {
    struct scene *scene;
    struct tabs tabs;
    struct layout layout;
    enum action prompt; /* the action that the user is typing for, or ACTION_NONE */
    struct buffer typed;
    const char *to_annotate; /* until that function has been found */
    uint64_t state_seen;     /* state_digest() at the last refresh */
    uint64_t reply_seen;     /* a hash of the sampler's latest reply */
    uint64_t message_since;  /* in the run's own time; 0 without a message */
    bool dragging;
};

/* The operations of the view in front. */
static const struct view_type *front_type(const struct screen *screen)
{
    return tabs_type(screen->tabs.front);
}

/* Brings the results and the view in front up to date with the settings. */
static void settle(struct screen *screen)
{
    tabs_settle(&screen->tabs, screen->scene);
}

struct screen *screen_new(const struct screen_config *config)
{
    struct screen *screen = xcalloc(1, sizeof *screen);
    screen->scene = scene_new(config);
    tabs_init(&screen->tabs);
    screen->to_annotate = config->annotate;
    screen_refresh(screen);
    return screen;
}

void screen_free(struct screen *screen)
{
    tabs_free(&screen->tabs);
    scene_free(screen->scene);
    VEC_FREE(&screen->layout.buttons);
    buffer_free(&screen->typed);
    free(screen);
}

static uint64_t reply_digest(const struct profile *profile)
{
    const struct notice_record *reply = notices_reply(profile);
    return reply ? hash_bytes(reply->text, strlen(reply->text)) : 0;
}

/* Changes with everything that the user should see at once, other than more samples. */
static uint64_t state_digest(const struct scene *scene)
{
    struct session_status status = scene->config.host->status(scene->config.host);
    const uint64_t parts[] = {
        status.collecting,
        status.finished,
        status.failure != NULL,
        profile_event_count(scene->profile),
        profile_traced_count(scene->profile),
        scene_frequency(scene),
        reply_digest(scene->profile),
        notices_digest(scene->profile),
    };
    return hash_bytes(parts, sizeof parts);
}

bool screen_is_impatient(struct screen *screen)
{
    const struct scene *scene = screen->scene;
    bool awaits_rows =
        empty_applies(scene) && !scene->settings->frozen && scene->results->totals.unfiltered == 0;
    return state_digest(scene) != screen->state_seen ||
           (awaits_rows && profile_revision(scene->profile) != scene->results->revision);
}

/* A refusal that is repeated changes nothing in the profile, so it is known by the time passed. */
static void relay_reply(struct screen *screen)
{
    struct scene *scene = screen->scene;
    const struct notice_record *reply = notices_reply(scene->profile);
    uint64_t digest = reply_digest(scene->profile);
    bool due = scene->reply_due > 0 && profile_duration(scene->profile) >= scene->reply_due;
    if (due || (reply && digest != screen->reply_seen)) {
        if (reply)
            scene_warn(scene, "%s", reply->text);
        scene->asked_frequency = 0;
        scene->reply_due = 0;
    }
    screen->reply_seen = digest;
}

static void age_message(struct screen *screen)
{
    struct scene *scene = screen->scene;
    uint64_t now = profile_duration(scene->profile);
    if (scene->message.size == 0 || scene->message_role != ROLE_GOOD || !scene_is_live(scene) ||
        scene->settings->frozen)
        screen->message_since = 0;
    else if (screen->message_since == 0)
        screen->message_since = now;
    else if (now - screen->message_since > MESSAGE_LIFE)
        scene->message.size = 0;
}

/* The heaviest function with this whole or short name, or 0. */
static function_id function_named(struct scene *scene, const char *name)
{
    struct table table = analysis_table(scene->results->analysis);
    for (const struct table_row *row = table.rows; row < table.rows + table.count; row++)
        if (row->function &&
            (text_equal(row->name, name) || text_equal(scene_name(scene, row->function), name)))
            return row->function;
    return 0;
}

static void open_first_annotation(struct screen *screen)
{
    struct scene *scene = screen->scene;
    if (!screen->to_annotate || !(scene->status.finished || scene_is_live(scene)))
        return;
    function_id function = function_named(scene, screen->to_annotate);
    if (function) {
        scene_select(scene, function);
        scene->cursor_used = true;
        tabs_show(&screen->tabs, VIEW_ANNOTATE);
        settle(screen);
    } else if (scene->status.finished) {
        scene_warn(scene, "no function named %s has samples; select one and press %s",
                   screen->to_annotate, scene_key(scene, ACTION_ANNOTATE).text);
    }
    if (function || scene->status.finished)
        screen->to_annotate = NULL;
}

void screen_refresh(struct screen *screen)
{
    struct scene *scene = screen->scene;
    bool was_streaming = scene->status.streaming;
    scene->status = scene->config.host->status(scene->config.host);
    scene->status.streaming |= was_streaming && !scene->status.collecting;
    age_message(screen);
    relay_reply(screen);
    sampler_actions_follow_target(scene);
    if (!scene->settings->frozen && !scene_is_loading(scene))
        scene_catch_up(scene);
    settle(screen);
    open_first_annotation(screen);
    screen->state_seen = state_digest(scene);
}

static const char *prompt_label(enum action action)
{
    if (action == ACTION_SEARCH)
        return "search: /";
    if (action == ACTION_FREQUENCY)
        return "frequency in Hz: ";
    return "save as (.prof .svg .folded .pb.gz .speedscope.json ...): ";
}

void screen_draw(struct screen *screen, struct pane pane)
{
    bool prompting = screen->prompt != ACTION_NONE;
    struct pen last = layout_draw(&screen->layout, &screen->tabs, screen->scene, pane, prompting);
    if (prompting)
        prompt_draw(last, prompt_label(screen->prompt), &screen->typed);
}

static void *front_state(const struct screen *screen)
{
    return screen->tabs.states[screen->tabs.front];
}

/* Files are written from the profile as it is now, so the screen first catches up with it. */
static bool catch_up_for_saving(struct screen *screen)
{
    struct scene *scene = screen->scene;
    if (scene_is_loading(scene)) {
        scene_warn(scene, "the profile is still being read; save it once it shows");
        return false;
    }
    scene_catch_up(scene);
    settle(screen);
    return true;
}

static void accept_prompt(struct screen *screen, enum action action, const char *text)
{
    struct scene *scene = screen->scene;
    if (action == ACTION_FREQUENCY) {
        sampler_actions_set_frequency(scene, text);
    } else if (action == ACTION_SAVE) {
        if (catch_up_for_saving(screen))
            save_as(scene, front_type(screen)->shows_tree, text);
    } else if (display_actions_search(scene, text)) {
        scene->cursor_used = true;
        screen->tabs.outdated |= front_type(screen)->shows_matches;
        if (!front_type(screen)->lists_functions && !front_type(screen)->shows_matches)
            tabs_show(&screen->tabs, VIEW_TABLE);
        screen->tabs.arriving = true;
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
    struct scene *scene = screen->scene;
    bool refused = scene->message.size > 0 && scene->message_role == ROLE_WARNING;
    if ((action == ACTION_PROBE || action == ACTION_SYSTEM_CALLS) && !refused)
        tabs_show(&screen->tabs, VIEW_CALLS);
    if ((action == ACTION_SORT || action == ACTION_GROUP) && !front_type(screen)->shows_tree)
        tabs_show(&screen->tabs, VIEW_TABLE);
    if (action == ACTION_INVERT && !front_type(screen)->shows_tree)
        tabs_show(&screen->tabs, VIEW_TREE);
    if (action == ACTION_INVERT || action == ACTION_FOCUS)
        screen->tabs.arriving = true;
}

static bool is_match_action(enum action action)
{
    return action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH;
}

static bool act_in_view(struct screen *screen, enum action action)
{
    struct scene *scene = screen->scene;
    const struct view_type *type = front_type(screen);
    if (!type->act || !tabs_is_usable(&screen->tabs, scene))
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
    if (home == VIEW_COUNT || home == screen->tabs.front)
        return;
    tabs_show(&screen->tabs, home);
    settle(screen);
    act_in_view(screen, action);
}

static void act_on_screen(struct screen *screen, enum action action)
{
    struct scene *scene = screen->scene;
    if (screen->tabs.front == VIEW_HELP) { /* so that the effect shows */
        tabs_act(&screen->tabs, scene, ACTION_BACK);
        settle(screen);
    }
    bool in_tree = front_type(screen)->shows_tree;
    if (action == ACTION_BACK) {
        if (!display_actions_undo(scene, in_tree))
            scene->warnings_read = notices_digest(scene->profile);
    } else if (action == ACTION_SNAPSHOT) {
        if (catch_up_for_saving(screen))
            save_snapshot(scene, in_tree);
    } else if (action == ACTION_SEARCH || action == ACTION_SAVE ||
               (action == ACTION_FREQUENCY && sampler_actions_allowed(scene))) {
        screen->prompt = action;
        screen->typed.size = 0;
    } else if (display_actions_apply(scene, action, in_tree) ||
               sampler_actions_apply(scene, action)) {
        show_effect(screen, action);
    } else {
        act_elsewhere(screen, action);
    }
}

static enum reaction act(struct screen *screen, enum action action)
{
    struct scene *scene = screen->scene;
    if (action == ACTION_QUIT && screen->tabs.front == VIEW_HELP)
        action = ACTION_BACK;
    if (action == ACTION_QUIT || action == ACTION_REDRAW)
        return action == ACTION_QUIT ? REACTION_QUIT : REACTION_REPAINT;
    if (action == ACTION_ANNOTATE && screen->tabs.front != VIEW_ANNOTATE &&
        (scene->selection.function == 0 ||
         (profile_function(scene->profile, scene->selection.function)->flags & FRAME_MARKER)))
        scene_warn_no_function(scene);
    else if (action != ACTION_NONE && !act_in_view(screen, action) &&
             !tabs_act(&screen->tabs, scene, action))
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
        tabs_is_usable(&screen->tabs, screen->scene)) {
        screen->scene->cursor_used |= front_type(screen)->lists_functions;
        front_type(screen)->point(front_state(screen), screen->scene, mouse);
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
    struct scene *scene = screen->scene;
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
        screen->scene->message.size = 0;
        screen->message_since = 0;
    }
    if (screen->prompt != ACTION_NONE)
        type_into_prompt(screen, stroke.key);
    else if (stroke.key >= PRESS_WHEEL_UP)
        reaction = use_mouse(screen, stroke);
    else
        reaction = use_key(screen, stroke.key);
    sampler_actions_follow_range(screen->scene);
    settle(screen);
    return reaction;
}
