#include "view/sampler_actions.h"

#include "base/clock.h"
#include "base/text.h"

#define RECENT (2 * SECOND)
#define REPLY_TIME (750 * MILLISECOND)

/* Percent of recent time spent waiting. They lie apart so that the mode does not flicker. */
#define SHOW_WAITS_ABOVE 70.0
#define SHOW_CPU_BELOW 40.0

bool sampler_actions_allowed(struct scene *scene)
{
    if (scene_is_sampling(scene))
        return true;
    if (scene->status.sampling)
        scene_warn(scene, "sampling has ended, so it cannot be changed");
    else
        scene_warn(scene, "this profile was collected elsewhere; that key needs a live target");
    return false;
}

static bool ask(struct scene *scene, enum sampler_request_kind kind, uint32_t number,
                const char *text)
{
    struct sampler_request request = {kind, number};
    if (!sampler_actions_allowed(scene))
        return false;
    if ((size_t)snprintf(request.text, sizeof request.text, "%s", text) >= sizeof request.text) {
        scene_warn(scene, "that name is too long; use stacktop trace --function with a pattern");
        return false;
    }
    scene->reply_due = profile_duration(scene->profile) + REPLY_TIME;
    if (scene->config.host->ask(scene->config.host, &request))
        return true;
    scene_warn(scene, "the sampler is busy; try again");
    return false;
}

static void ask_for_frequency(struct scene *scene, uint32_t hertz)
{
    if (ask(scene, REQUEST_FREQUENCY, hertz, ""))
        scene->asked_frequency = hertz;
}

/* Just off round numbers, so that sampling does not beat in step with the target's timers. */
static void step_frequency(struct scene *scene, bool up)
{
    static const uint32_t steps[] = {9, 19, 49, 99, 199, 499, 999, 1999, 3999, 7999, 15999, 31999};
    if (!sampler_actions_allowed(scene))
        return;
    uint32_t now = scene->asked_frequency ? scene->asked_frequency : scene_frequency(scene);
    now = now ? now : DEFAULT_FREQUENCY;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        uint32_t step = steps[up ? i : COUNT_OF(steps) - 1 - i];
        if (up ? step > now + 1 : step + 1 < now) {
            ask_for_frequency(scene, step);
            return;
        }
    }
    scene_warn(scene, "that is the last step; %s takes any frequency",
               scene_key(scene, ACTION_FREQUENCY).text);
}

void sampler_actions_set_frequency(struct scene *scene, const char *typed)
{
    uint64_t hertz = 0;
    if (text_to_u64(typed, &hertz) && hertz > 0 && hertz <= UINT32_MAX)
        ask_for_frequency(scene, (uint32_t)hertz);
    else if (*typed)
        scene_warn(scene, "'%s' is not a frequency; type samples per second, such as 4000", typed);
}

static enum query_mode mode_shown(const struct scene *scene)
{
    if (scene->settings->query.mode != MODE_DEFAULT)
        return scene->settings->query.mode;
    enum event_kind kind = scene->results->totals.event.kind;
    return kind == EVENT_WAIT ? MODE_OFFCPU : kind == EVENT_WALL ? MODE_WALL : MODE_CPU;
}

static void next_mode(struct scene *scene)
{
    enum query_mode now = mode_shown(scene);
    enum query_mode next = now == MODE_CPU      ? MODE_OFFCPU
                           : now == MODE_OFFCPU ? MODE_WALL
                                                : MODE_CPU;
    bool ours = scene_is_sampling(scene);
    if (!ours && !scene_event_of_kind(scene, EVENT_WAIT)) {
        scene_warn(scene, "no waits were collected; record with --mode wall to see them");
        return;
    }
    if (ours && next != MODE_CPU && !ask(scene, REQUEST_WAITS, 1, ""))
        return;
    scene_choose_event(scene, next, NULL);
    if (next == MODE_CPU)
        scene_say(scene, "showing CPU time");
    else
        scene_say(scene, "showing %s; %s leaves out idle threads",
                  next == MODE_OFFCPU ? "off-CPU time: where threads wait"
                                      : "wall time: running and waiting",
                  scene_key(scene, ACTION_HIDE_IDLE).text);
}

static double waiting_share(const struct scene *scene, struct time_range range)
{
    struct usage usage = profile_usage(scene->profile, range);
    return usage.span > 0 ? usage_shares(&usage).waiting : 100;
}

static bool follows_target(const struct scene *scene)
{
    return !scene->settings->mode_chosen && (scene->status.sampling || scene->status.streaming) &&
           !scene_step(scene, STEP_BASELINE) && scene_event_of_kind(scene, EVENT_WALL);
}

static void follow_with(struct scene *scene, bool waits, const char *reason)
{
    if (waits == (scene->settings->query.mode == MODE_WALL))
        return;
    scene_set_mode(scene, waits ? MODE_WALL : MODE_CPU);
    scene_say(scene, "%s, so this is %s time; %s changes that", reason, waits ? "wall" : "CPU",
              scene_key(scene, ACTION_MODE).text);
}

/* Wall time starts when waits were first collected, so it would cut off an earlier range. */
void sampler_actions_follow_range(struct scene *scene)
{
    const struct view_step *step = scene_step(scene, STEP_RANGE);
    if (!step || step->range.to == 0 || !follows_target(scene))
        return;
    struct query wall = {.mode = MODE_WALL};
    if (step->range.from < query_range(&wall, scene->profile).from)
        follow_with(scene, false, "waits were not yet collected in this range");
    else if (waiting_share(scene, step->range) > SHOW_WAITS_ABOVE)
        follow_with(scene, true, "the target mostly waited in this range");
    else
        follow_with(scene, false, "the target was busy in this range");
}

void sampler_actions_follow_target(struct scene *scene)
{
    const struct view_step *range = scene_step(scene, STEP_RANGE);
    if (!follows_target(scene) || scene->settings->frozen || (range && range->range.to > 0))
        return;
    if (!scene_is_live(scene)) {
        struct query whole = {.mode = MODE_CPU, .window = scene->settings->query.window};
        if (waiting_share(scene, query_range(&whole, scene->profile)) <= SHOW_WAITS_ABOVE)
            follow_with(scene, false, "the target was busy before it ended");
        return;
    }
    uint64_t now = profile_duration(scene->profile);
    double waiting = waiting_share(scene, (struct time_range){now > RECENT ? now - RECENT : 0, 0});
    if (waiting > SHOW_WAITS_ABOVE)
        follow_with(scene, true, "the target is mostly waiting");
    else if (waiting < SHOW_CPU_BELOW)
        follow_with(scene, false, "the target is busy again");
}

static void toggle_probe(struct scene *scene)
{
    function_id id = scene->selection.function;
    const struct function *function = id ? profile_function(scene->profile, id) : NULL;
    if (!function || (function->flags & FRAME_MARKER)) {
        scene_warn_no_function(scene);
        return;
    }
    char *name =
        xasprintf("%s%s%s", function->module, *function->module ? ":" : "", function->name);
    ask(scene, REQUEST_PROBE, 0, name);
    free(name);
}

bool sampler_actions_apply(struct scene *scene, enum action action)
{
    if (action == ACTION_FASTER || action == ACTION_SLOWER)
        step_frequency(scene, action == ACTION_FASTER);
    else if (action == ACTION_MODE)
        next_mode(scene);
    else if (action == ACTION_PROBE)
        toggle_probe(scene);
    else if (action == ACTION_SYSTEM_CALLS)
        ask(scene, REQUEST_SYSTEM_CALLS, 0, "");
    else
        return false;
    return true;
}
