#include "view/empty.h"

#include "profile/query/verdict.h"

bool empty_applies(const struct scene *scene)
{
    return scene_is_loading(scene) ||
           (scene->results->totals.weight == 0 && scene->results->totals.samples == 0);
}

static bool explain_by_query(struct scene *scene, struct buffer *out)
{
    const struct view_step *range = scene_step(scene, STEP_RANGE);
    struct short_text back = scene_key(scene, ACTION_BACK);
    struct error error = {0};
    if (scene->results->totals.unfiltered > 0)
        buffer_printf(out, "No samples pass the filters above; %s undoes the last one.", back.text);
    else if (range && range->range.to > 0)
        buffer_printf(out, "No samples in this range of time; %s undoes it.", back.text);
    else if (scene->results->totals.event.id == 0 && profile_event_count(scene->profile) > 0 &&
             !(scene_is_sampling(scene) && !scene->results->query.event) &&
             query_event(&scene->results->query, scene->profile, &error) == 0)
        buffer_printf(out, "%s. %s shows another event.", error.text,
                      scene_key(scene, ACTION_EVENT).text);
    return out->size > 0;
}

static bool explain_by_usage(struct scene *scene, struct buffer *out)
{
    const struct event_record *event = &scene->results->totals.event;
    enum verdict verdict = verdict_of(&scene->results->usage);
    bool can_show_waits = scene_is_sampling(scene) || scene_event_of_kind(scene, EVENT_WAIT);
    if (scene->results->usage.span == 0 && scene_is_live(scene))
        return false;
    if (verdict == VERDICT_EMPTY) {
        buffer_add_text(out, "No samples: the target has no process.");
    } else if (event->kind == EVENT_WAIT && verdict != VERDICT_WAITING) {
        buffer_printf(out, "No waits seen; %s shows time on the CPU too.",
                      scene_key(scene, ACTION_MODE).text);
    } else if (event->kind == EVENT_CPU && verdict == VERDICT_WAITING) {
        buffer_add_text(out, "No samples: the target is waiting, not running on a CPU; ");
        if (can_show_waits)
            buffer_printf(out, "%s shows where it waits.", scene_key(scene, ACTION_MODE).text);
        else
            buffer_add_text(out, "--mode wall shows where it waits.");
    } else if (verdict == VERDICT_KERNEL && (event->flags & EVENT_MISSES_KERNEL)) {
        buffer_add_text(out, "No samples: the target runs in the kernel, which is not sampled "
                             "without privileges; run as root to see it.");
    }
    return out->size > 0;
}

static void explain_by_source(struct scene *scene, struct buffer *out)
{
    const char *event =
        scene->results->totals.event.id ? scene->results->totals.event.name : "any event";
    if (scene->settings->frozen)
        buffer_printf(out, "Frozen before any samples came; %s resumes.",
                      scene_key(scene, ACTION_FREEZE).text);
    else if (scene_is_live(scene) && scene->results->totals.event.id == 0 &&
             scene->status.streaming)
        buffer_add_text(out, "No data has come through the pipe yet.");
    else if (scene_is_live(scene))
        buffer_printf(out, "No samples of %s yet.", event);
    else if (scene->results->totals.range.from > 0)
        buffer_printf(
            out, "No samples in the last part of the run; %s widens the window.",
            scene_key(scene, scene->results->query.window ? ACTION_WINDOW : ACTION_BACK).text);
    else if (scene->status.sampling)
        buffer_add_text(out, "No samples: the target exited or sampling stopped before one was "
                             "taken; run it for longer, or raise the frequency with -F.");
    else if (profile_event_count(scene->profile) > 1)
        buffer_printf(out, "The profile has no samples of %s; %s shows the next event.", event,
                      scene_key(scene, ACTION_EVENT).text);
    else
        buffer_add_text(out, "The profile is empty: it has no samples.");
}

static struct pane inset(struct pane pane)
{
    int margin = pane.width >= 40 ? 2 : 0;
    pane_take_top(&pane, pane.height > 5 ? 1 : 0);
    pane.x += margin;
    pane.width -= 2 * margin;
    return pane;
}

void empty_explain(struct pane pane, const char *text)
{
    pane_wrap(inset(pane), 0, ROLE_TEXT, text);
}

static void draw_progress(const struct scene *scene, struct pane pane)
{
    struct pen pen = pane_pen(inset(pane), 0);
    pen_text(&pen, ROLE_TEXT, "Reading the profile ");
    if (scene->status.progress < 0)
        return;
    pen_printf(&pen, ROLE_STRONG, "%3.0f%% [", 100 * scene->status.progress);
    pen_bar(&pen, ROLE_USER, MIN(pen_room(&pen) - 1, 40), scene->status.progress);
    pen_text(&pen, ROLE_STRONG, "]");
}

void empty_draw(struct scene *scene, struct pane pane)
{
    if (scene_is_loading(scene)) {
        draw_progress(scene, pane);
        return;
    }
    struct buffer text = {0};
    if (!explain_by_query(scene, &text) && !explain_by_usage(scene, &text))
        explain_by_source(scene, &text);
    empty_explain(pane, buffer_text(&text));
    buffer_free(&text);
}
