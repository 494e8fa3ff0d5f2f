#include "view/screen.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/model/calls.h"
#include "view/controls.h"
#include "view/empty.h"
#include "view/notices.h"
#include "view/screen_state.h"
#include "view/widgets/prompt.h"

#include <string.h>

/* How much of a live run passes before good news gives the detail line back. */
#define MESSAGE_LIFE (15 * SECOND)

struct screen *screen_new(const struct screen_config *config)
{
    struct screen *screen = xcalloc(1, sizeof *screen);
    scene_init(&screen->scene, config);
    deck_init(&screen->deck);
    screen->to_annotate = config->annotate;
    screen_refresh(screen);
    return screen;
}

void screen_free(struct screen *screen)
{
    deck_free(&screen->deck);
    scene_free(&screen->scene);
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
        collection_frequency(scene),
        reply_digest(scene->profile),
        notices_digest(scene->profile),
    };
    return hash_bytes(parts, sizeof parts);
}

bool screen_is_impatient(struct screen *screen)
{
    const struct scene *scene = &screen->scene;
    bool awaits_rows = empty_applies(scene) && !scene->frozen && scene->totals.unfiltered == 0;
    return state_digest(scene) != screen->state_seen ||
           (awaits_rows && profile_revision(scene->profile) != scene->revision);
}

/* A refusal that is repeated changes nothing in the profile, so it is known by the time passed. */
static void relay_reply(struct screen *screen)
{
    struct scene *scene = &screen->scene;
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
    struct scene *scene = &screen->scene;
    uint64_t now = profile_duration(scene->profile);
    if (scene->message.size == 0 || scene->message_role != ROLE_GOOD || !scene_is_live(scene) ||
        scene->frozen)
        screen->message_since = 0;
    else if (screen->message_since == 0)
        screen->message_since = now;
    else if (now - screen->message_since > MESSAGE_LIFE)
        scene->message.size = 0;
}

/* The heaviest function with this whole or short name, or 0. */
static function_id function_named(struct scene *scene, const char *name)
{
    struct table table = analysis_table(scene->analysis);
    for (const struct table_row *row = table.rows; row < table.rows + table.count; row++)
        if (row->function &&
            (text_equal(row->name, name) || text_equal(scene_name(scene, row->function), name)))
            return row->function;
    return 0;
}

static void open_first_annotation(struct screen *screen)
{
    struct scene *scene = &screen->scene;
    if (!screen->to_annotate || !(scene->status.finished || scene_is_live(scene)))
        return;
    function_id function = function_named(scene, screen->to_annotate);
    if (function) {
        scene_select(scene, function);
        scene->cursor_used = true;
        deck_show(&screen->deck, scene, VIEW_ANNOTATE);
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
    struct scene *scene = &screen->scene;
    bool was_streaming = scene->status.streaming;
    scene->status = scene->config.host->status(scene->config.host);
    scene->status.streaming |= was_streaming && !scene->status.collecting;
    age_message(screen);
    relay_reply(screen);
    collection_follow_target(scene);
    if (!scene->frozen && !scene_is_loading(scene))
        scene->stale |= profile_revision(scene->profile) != scene->revision;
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
    struct pen last = layout_draw(&screen->layout, &screen->deck, &screen->scene, pane, prompting);
    if (prompting)
        prompt_draw(last, prompt_label(screen->prompt), &screen->typed);
}
