#include "view/header.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/report/coverage.h"
#include "profile/model/weight.h"
#include "view/controls.h"
#include "view/notices.h"
#include "view/widgets/figures.h"
#include "view/widgets/phrases.h"

#include <math.h>
#include <string.h>

/* Shares, in percent, past which a figure of the health line is a warning. */
#define MANY_CUT 5.0
#define MUCH_UNSAMPLED 5.0

/* Less than this is the rounding of a few samples. */
#define LEAST_UNSAMPLED (20 * MILLISECOND)

enum {
    USAGE_WIDTH = 58 /* CPU use and its four parts */
};

static struct phrase ending(const struct scene *scene)
{
    const struct end_record *end = profile_end(scene->profile);
    const char *frozen = scene->frozen ? "FROZEN, " : "";
    const char *cause = scene->status.sampling ? "stopped" : "stream ended";
    struct phrase state = {.role = ROLE_WARNING};
    if (end && end->cause == END_COMMAND_EXITED)
        snprintf(state.text, sizeof state.text, "%sexited, status %u", frozen, end->status);
    else
        snprintf(state.text, sizeof state.text, "%s%s", frozen,
                 end && end->cause == END_TARGET_GONE ? "target exited" : cause);
    return state;
}

static struct phrase run_state(const struct scene *scene)
{
    if (scene_is_live(scene))
        return scene->frozen ? (struct phrase){"FROZEN", ROLE_FILTER}
                             : (struct phrase){"LIVE", ROLE_GOOD};
    if (scene->status.collecting)
        return (struct phrase){"reading", ROLE_WARNING};
    if (scene->status.sampling || scene->status.streaming)
        return ending(scene);
    if (!scene->status.finished)
        return (struct phrase){"finding names", ROLE_WARNING};
    return (struct phrase){"from file", ROLE_DIM};
}

static void add_event(const struct scene *scene, struct phrases *line)
{
    const struct event_record *event = &scene->totals.event;
    const char *name = event->id ? event->name : "";
    uint32_t hertz = collection_frequency(scene);
    if (hertz > 0)
        phrases_add(line, 1, ROLE_TEXT, "%s%s%u Hz", name, *name ? " " : "", hertz);
    else if (event->period > 0)
        phrases_add(line, 1, ROLE_TEXT, "%s every %s", name,
                    weight_text(event, event->period).text);
    else
        phrases_add(line, 1, ROLE_TEXT, "%s", name);
}

static void add_time(const struct scene *scene, struct phrases *line)
{
    struct time_range range = scene->totals.range;
    uint64_t span = range.to > range.from ? range.to - range.from : 0;
    uint64_t window = scene->query.window;
    bool starts_late = range.from > 0 && span < window; /* after a zero, or the start of waits */
    if (window > 0 && starts_late)
        phrases_add(line, 2, ROLE_TEXT, "last %s", units_time(span).text);
    else if (window > 0)
        phrases_add(line, 2, ROLE_TEXT, "last %s s", figure_seconds(window).text);
    else if (span > 0)
        phrases_add(line, 2, ROLE_TEXT, "%s%s", span >= scene->answered_until ? "all " : "",
                    units_time(span).text);
}

void header_draw_title(struct scene *scene, struct pen pen)
{
    struct phrase state = run_state(scene);
    struct pen corner = pen_take_right(&pen, grid_measure(pen.grid, state.text));
    pen_text(&corner, state.role, state.text);
    pen_take_right(&pen, 2);

    struct phrases line = {0};
    const char *target = profile_meta(scene->profile, META_TARGET);
    if (!*target && scene->config.source)
        target = text_base_name(scene->config.source);
    const char *pids = profile_meta(scene->profile, META_PIDS);
    phrases_add(&line, 4, ROLE_KEY, "stacktop");
    phrases_add(&line, 0, ROLE_STRONG, "%.40s%s%.24s%s", target, *target && *pids ? " " : "", pids,
                strlen(pids) > 24 ? "..." : "");
    uint32_t threads = scene->usage.threads;
    if (threads > 0)
        phrases_add(&line, 3, ROLE_TEXT, "%u thread%s", threads, threads == 1 ? "" : "s");
    add_event(scene, &line);
    add_time(scene, &line);
    phrases_draw(&line, &pen);
}

static void draw_trend(const struct scene *scene, struct pen *pen)
{
    double highest = 100;
    for (size_t i = 0; i < TREND_POINTS; i++)
        highest = fmax(highest, usage_shares(&scene->trend[i]).cpu);
    for (const struct usage *point = scene->trend; point < scene->trend + TREND_POINTS; point++)
        pen_level(pen, point->kernel > point->user ? ROLE_KERNEL : ROLE_USER,
                  point->span > 0 ? fmax(usage_shares(point).cpu / highest, 0.01) : 0);
    pen_blank(pen, 1);
}

void header_draw_usage(struct scene *scene, struct pane pane)
{
    struct usage_shares shares = usage_shares(&scene->usage);
    const char *verdict = buffer_text(&scene->verdict);
    struct pen pen = pane_pen(pane, 0);
    struct pen corner = pane_pen(pane, 1);
    int figures = USAGE_WIDTH + TREND_POINTS + 1;
    bool has_trend = pane.width >= (pane.height == 1 ? USAGE_ON_ONE_LINE : figures);
    if (pane.height == 1) {
        int most = MAX(pane.width - (has_trend ? figures : USAGE_WIDTH) - 2, pane.width * 11 / 20);
        corner = pen_take_right(&pen, MIN(grid_measure(pen.grid, verdict), most));
        pen_take_right(&pen, 2);
    }
    pen_text(&corner, ROLE_STRONG, verdict);

    pen_printf(&pen, ROLE_STRONG, "CPU %.0f%% ", shares.cpu);
    if (pen.grid->unicode && has_trend)
        draw_trend(scene, &pen);
    pen_blank(&pen, 1);
    struct phrases line = {0};
    phrases_add(&line, shares.user < 0.5 ? 2 : 1, ROLE_USER, "user %.0f%%", shares.user);
    phrases_add(&line, shares.kernel < 0.5 ? 2 : 1, ROLE_KERNEL, "kernel %.0f%%", shares.kernel);
    phrases_add(&line, shares.runnable <= shares.waiting ? 3 : 1, ROLE_WARNING, "runnable %.0f%%",
                shares.runnable);
    phrases_add(&line, shares.runnable <= shares.waiting ? 1 : 3, ROLE_WAIT, "waiting %.0f%%",
                shares.waiting);
    phrases_draw(&line, &pen);
}

static void add_rates(const struct scene *scene, struct phrases *line)
{
    if (scene->instructions_per_cycle > 0)
        phrases_add(line, 5, ROLE_TEXT, "IPC %.2f", scene->instructions_per_cycle);
    if (scene->faults_per_second >= 0)
        phrases_add(line, 6, ROLE_TEXT, "faults %s/s",
                    units_scaled((uint64_t)llround(scene->faults_per_second)).text);
}

static void add_unsampled(const struct scene *scene, struct phrases *line)
{
    const struct totals *totals = &scene->totals;
    if (totals->event.kind == EVENT_WAIT)
        return;
    uint64_t whole = scene->usage.user + scene->usage.kernel;
    if (totals->event.kind == EVENT_WALL)
        whole = MAX(whole, totals->unfiltered);
    double share = units_percent(totals->unsampled, whole);
    bool misses_kernel = totals->event.flags & EVENT_MISSES_KERNEL;
    share = fmin(share, 100);
    if (misses_kernel && scene->usage.span > 0)
        phrases_add(line, 1, share >= MUCH_UNSAMPLED ? ROLE_WARNING : ROLE_TEXT,
                    "kernel not sampled %.0f%%", share);
    else if (misses_kernel)
        phrases_add(line, 1, ROLE_WARNING, "kernel not sampled");
    else if (totals->unsampled >= LEAST_UNSAMPLED && share >= 0.5)
        phrases_add(line, share >= MUCH_UNSAMPLED ? 1 : 4,
                    share >= MUCH_UNSAMPLED ? ROLE_WARNING : ROLE_TEXT, "not sampled %.0f%%",
                    share);
}

static void add_quality(const struct scene *scene, struct phrases *line, bool brief)
{
    const struct totals *totals = &scene->totals;
    struct short_text stacks = coverage_of_stacks(totals);
    bool many_cut =
        units_percent(totals->truncated, totals->samples - totals->kernel_only) > MANY_CUT;
    if (totals->inferred)
        phrases_add(line, 1, ROLE_WARNING, "stacks inferred from a call graph");
    else if (*stacks.text)
        phrases_add(line, 2, many_cut ? ROLE_WARNING : ROLE_TEXT, "%s%s complete",
                    brief ? "" : "stacks ", stacks.text);
    if (totals->samples > 0)
        phrases_add(line, 3, ROLE_TEXT, "names %s", coverage_of_names(totals).text);
}

void header_draw_health(struct scene *scene, struct pen pen)
{
    const struct totals *totals = &scene->totals;
    struct phrases line = {0};
    if (totals->event.id == 0 || (totals->event.flags & EVENT_HAS_COUNTS))
        phrases_add(&line, 0, ROLE_TEXT, "%s sample%s", units_count(totals->samples).text,
                    totals->samples == 1 ? "" : "s");
    else
        phrases_add(&line, 0, ROLE_TEXT, "total %s", scene_amount(scene, totals->weight).text);
    add_quality(scene, &line,
                (totals->event.flags & EVENT_MISSES_KERNEL) && pen.grid->width < WIDE_SCREEN);
    if (totals->event.id == 0 || (totals->event.flags & EVENT_HAS_COUNTS) || totals->lost)
        phrases_add(&line, totals->lost ? 1 : 3, totals->lost ? ROLE_WARNING : ROLE_TEXT, "lost %s",
                    units_count(totals->lost).text);
    add_unsampled(scene, &line);
    if (totals->event.flags & EVENT_IS_APPROXIMATE)
        phrases_add(&line, 1, ROLE_WARNING, "approximate");
    add_rates(scene, &line);
    phrases_draw(&line, &pen);
}

/* Draws wrapped text in at most `*lines` lines off the top of the pane, and counts them down. */
static void take_lines(struct pane *pane, int *lines, enum role role, const char *text)
{
    struct pane room = *pane;
    room.height = MIN(*lines, pane->height);
    int used = MIN(pane_wrap(room, 0, role, text), room.height);
    pane_take_top(pane, used);
    *lines -= used;
}

static bool has_command_failed(const struct scene *scene)
{
    const struct end_record *end = profile_end(scene->profile);
    return scene->status.sampling && end && end->cause == END_COMMAND_EXITED && end->status != 0;
}

void header_draw_notices(struct scene *scene, struct pane *pane, int lines)
{
    if (has_command_failed(scene))
        take_lines(pane, &lines, ROLE_WARNING,
                   "! the command failed; its output is printed when you quit");
    if (scene->status.failure)
        take_lines(pane, &lines, ROLE_HOT, scene->status.failure->text);
    if (scene->comparison_error.text[0])
        take_lines(pane, &lines, ROLE_HOT, scene->comparison_error.text);
    if (scene->comparison && comparison_totals(scene->comparison)->caveat)
        take_lines(pane, &lines, ROLE_WARNING, comparison_totals(scene->comparison)->caveat);
    size_t count = 0;
    const struct notice_record *notices = profile_notices(scene->profile, &count);
    bool unread = notices_digest(scene->profile) != scene->warnings_read;
    bool has_waits = scene_event_of_kind(scene, EVENT_WAIT) != NULL;
    for (size_t i = count; i-- > 0 && lines > 0;) {
        bool is_progress = notices[i].level == NOTICE_PROGRESS;
        bool is_news =
            unread && notice_is_warning(&notices[i]) && !notice_is_routine(&notices[i], has_waits);
        if (!is_progress && !is_news)
            continue;
        char *text = xasprintf("%s %s", is_progress ? "..." : "!", notices[i].text);
        take_lines(pane, &lines, is_progress ? ROLE_DIM : ROLE_WARNING, text);
        free(text);
    }
}

static void add_comparison(const struct scene *scene, struct buffer *line)
{
    const struct compared_totals *totals = comparison_totals(scene->comparison);
    buffer_printf(line, "[%s: %s to %s, %s%s] ", totals->per_second ? "per second" : "change",
                  weight_text(&totals->event, totals->weight.before).text,
                  weight_text(&totals->event, totals->weight.after).text,
                  figure_change(&totals->weight).text,
                  totals->weight.significance == CHANGE_NOISE ? " (noise)" : "");
}

/* Of several zooms or ranges, only the latest is in force. */
static void add_steps(const struct scene *scene, struct buffer *line, bool in_tree)
{
    const struct step *zoom = in_tree ? steps_latest(&scene->steps, STEP_ZOOM) : NULL;
    const struct step *range = steps_latest(&scene->steps, STEP_RANGE);
    const struct step *baseline = steps_latest(&scene->steps, STEP_BASELINE);
    VEC_EACH (step, &scene->steps.list) {
        if (step->kind == STEP_RANGE && (step != range || (baseline && step < baseline)))
            continue;
        if (step->kind == STEP_SEARCH)
            buffer_printf(line, "[search /%.40s: matched %s] ", step->label,
                          scene_percent(scene, scene->search.weight).text);
        else if (step->kind != STEP_ZOOM || step == zoom)
            buffer_printf(line, "[%.60s] ", step->label);
    }
}

void header_draw_filters(struct scene *scene, struct pane *pane, int lines,
                         const struct view_type *view)
{
    bool in_tree = view->shows_tree;
    const struct query *query = &scene->query;
    struct buffer line = {0};
    buffer_add_text(&line, query->hide_kernel ? "[kernel hidden] " : "");
    buffer_add_text(&line, query->hide_user ? "[user hidden] " : "");
    buffer_add_text(&line, query->hide_inlined ? "[inlined hidden] " : "");
    buffer_add_text(&line, query->thread_roots ? "[by thread] " : "");
    buffer_add_text(&line, in_tree && scene->inverted ? "[inverted] " : "");
    add_steps(scene, &line, in_tree);
    if (scene->comparison && !view->shows_changes)
        buffer_add_text(&line, "[not compared here: this is After] ");
    else if (scene->comparison && scene->totals.weight > 0)
        add_comparison(scene, &line);
    if (scene->totals.weight < scene->totals.unfiltered)
        buffer_printf(&line, "%s of all",
                      units_share(scene->totals.weight, scene->totals.unfiltered).text);
    while (line.size > 0 && line.bytes[line.size - 1] == ' ')
        line.size--;
    take_lines(pane, &lines, ROLE_FILTER, buffer_text(&line));
    buffer_free(&line);
}
