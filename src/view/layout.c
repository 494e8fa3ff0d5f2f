#include "view/layout.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/report/coverage.h"
#include "profile/model/weight.h"
#include "profile/query/verdict.h"
#include "view/empty.h"
#include "view/figures.h"
#include "view/notices.h"
#include "view/view.h"
#include "view/widgets/phrases.h"

#include <math.h>
#include <string.h>

/* Shares, in percent, past which a figure of the health line is a warning. */
#define MANY_CUT 5.0
#define MUCH_UNSAMPLED 5.0

/* Less than this is the rounding of a few samples. */
#define LEAST_UNSAMPLED (20 * MILLISECOND)

enum {
    USAGE_WIDTH = 58,       /* CPU use and its four parts */
    WARNINGS_WIDTH = 4,     /* " ! 1", which is all that must fit */
    NARROW_TABS = 60,       /* below which even the main views lose their titles */
    USAGE_ON_ONE_LINE = 120 /* the columns from which the verdict fits beside the figures */
};

/* The screen heights from which each part is drawn. Rows of the view matter most. */
enum {
    HEIGHT_FOR_TITLE = 3,
    HEIGHT_FOR_FOOTER = 5,
    HEIGHT_FOR_TABS = 7,

    HEIGHT_FOR_HEALTH = 9,
    HEIGHT_FOR_DETAILS = 11,
    HEIGHT_FOR_USAGE = 12,
    HEIGHT_FOR_VERDICT_LINE = 20,
    LINES_PER_NOTICE_LINE = 8,
};

static struct phrase ending(const struct scene *scene)
{
    const struct end_record *end = profile_end(scene->profile);
    const char *frozen = scene->settings->frozen ? "FROZEN, " : "";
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
        return scene->settings->frozen ? (struct phrase){"FROZEN", ROLE_FILTER}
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
    const struct event_record *event = &scene->results->totals.event;
    const char *name = event->id ? event->name : "";
    uint32_t hertz = scene_frequency(scene);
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
    struct time_range range = scene->results->totals.range;
    uint64_t span = range.to > range.from ? range.to - range.from : 0;
    uint64_t window = scene->results->query.window;
    bool starts_late = range.from > 0 && span < window; /* after a zero, or the start of waits */
    if (window > 0 && starts_late)
        phrases_add(line, 2, ROLE_TEXT, "last %s", units_time(span).text);
    else if (window > 0)
        phrases_add(line, 2, ROLE_TEXT, "last %s s", figure_seconds(window).text);
    else if (span > 0)
        phrases_add(line, 2, ROLE_TEXT, "%s%s", span >= scene->results->until ? "all " : "",
                    units_time(span).text);
}

/* A thread that is renamed is listed under each name, and the tid 0 stands for a process. */
static size_t count_threads(struct analysis *analysis)
{
    size_t count;
    const struct thread_share *shares = analysis_threads(analysis, &count);
    struct map tids = {0};
    for (size_t i = 0; i < count; i++)
        if (shares[i].thread.tid != 0)
            map_put(&tids, shares[i].thread.tid, 0, 1);
    count = tids.count;
    map_free(&tids);
    return count;
}

static void add_threads(const struct scene *scene, struct phrases *line)
{
    uint32_t at_once = scene->results->usage.threads;
    size_t seen = at_once > 0 ? count_threads(scene->results->analysis) : 0;
    if (seen > at_once)
        phrases_add(line, 3, ROLE_TEXT, "%zu threads, %u at a time", seen, at_once);
    else if (at_once > 0)
        phrases_add(line, 3, ROLE_TEXT, "%u thread%s", at_once, at_once == 1 ? "" : "s");
}

static void add_memory(const struct scene *scene, struct phrases *line, bool unicode)
{
    const struct scene_results *results = scene->results;
    if (results->usage.resident > 0)
        phrases_add(line, 2, results->memory_grows ? ROLE_WARNING : ROLE_TEXT, "RSS %s%s",
                    units_bytes(results->usage.resident).text,
                    !results->memory_grows ? ""
                    : unicode              ? " ↗"
                                           : " +");
}

/* The target, the event and its rate, the time shown, and whether data is still coming. */
static void draw_title(struct scene *scene, struct pen pen)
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
    add_threads(scene, &line);
    add_memory(scene, &line, pen.grid->unicode);
    add_event(scene, &line);
    add_time(scene, &line);
    phrases_draw(&line, &pen);
}

static void draw_trend(const struct scene *scene, struct pen *pen)
{
    double highest = 100;
    for (size_t i = 0; i < TREND_POINTS; i++)
        highest = fmax(highest, usage_shares(&scene->results->trend[i]).cpu);
    for (const struct usage *point = scene->results->trend;
         point < scene->results->trend + TREND_POINTS; point++)
        pen_level(pen, point->kernel > point->user ? ROLE_KERNEL : ROLE_USER,
                  point->span > 0 ? fmax(usage_shares(point).cpu / highest, 0.01) : 0);
    pen_blank(pen, 1);
}

/* Above a table with waits, waiting means what it does there: that of every thread. */
static void add_time_off_cpu(const struct scene *scene, struct phrases *line)
{
    struct usage_shares shares = usage_rounded_shares(&scene->results->usage);
    const struct totals *totals = &scene->results->totals;
    bool is_starved = shares.runnable > shares.waiting;
    phrases_add(line, is_starved ? 1 : 3, ROLE_WARNING, "runnable %.0f%%", shares.runnable);
    if (totals->event.kind == EVENT_WALL)
        phrases_add(line, 1, ROLE_WAIT, "waits %.0f%% of wall",
                    units_percent(totals->wait_weight, totals->weight));
    else if (totals->event.kind == EVENT_WAIT)
        phrases_add(line, 1, ROLE_WAIT, "waits %s", units_time(totals->weight).text);
    else if (verdict_of(&scene->results->usage) != VERDICT_EMPTY)
        phrases_add(line, is_starved ? 3 : 1, ROLE_WAIT, "waiting %.0f%%", shares.waiting);
}

/* CPU use and the verdict, on one line or two. Only for a scene whose usage is known. */
static void draw_usage(struct scene *scene, struct pane pane)
{
    struct usage_shares shares = usage_rounded_shares(&scene->results->usage);
    const char *verdict = scene->results->verdict;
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
    add_time_off_cpu(scene, &line);
    phrases_draw(&line, &pen);
}

static void add_rates(const struct scene *scene, struct phrases *line)
{
    if (scene->results->instructions_per_cycle > 0)
        phrases_add(line, 5, ROLE_TEXT, "IPC %.2f", scene->results->instructions_per_cycle);
    if (scene->results->faults_per_second >= 0)
        phrases_add(line, 6, ROLE_TEXT, "faults %s/s",
                    units_scaled((uint64_t)llround(scene->results->faults_per_second)).text);
}

static void add_unsampled(const struct scene *scene, struct phrases *line)
{
    const struct totals *totals = &scene->results->totals;
    if (totals->event.kind == EVENT_WAIT)
        return;
    /* An old recording has no row for that time, which is then beside the table's. */
    uint64_t whole =
        totals->unreached > 0 ? totals->weight : totals->unfiltered + totals->unsampled;
    double share = units_percent(totals->unsampled, whole);
    bool misses_kernel = totals->event.flags & EVENT_MISSES_KERNEL;
    /* Without a row, a little is chance, or what a hypervisor took. */
    bool is_shown =
        totals->unreached > 0 || (totals->unsampled >= LEAST_UNSAMPLED && share >= MUCH_UNSAMPLED);
    if (misses_kernel && !is_shown)
        phrases_add(line, 1, scene->results->usage.span > 0 ? ROLE_TEXT : ROLE_WARNING,
                    "kernel not sampled");
    else if (is_shown)
        phrases_add(line, share >= MUCH_UNSAMPLED ? 1 : 4,
                    share >= MUCH_UNSAMPLED ? ROLE_WARNING : ROLE_TEXT, "not sampled %.0f%%",
                    share);
}

static void add_quality(const struct scene *scene, struct phrases *line, bool brief)
{
    const struct totals *totals = &scene->results->totals;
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
    if (totals->lacks_script > 0)
        phrases_add(line, 2,
                    units_percent(totals->lacks_script, totals->samples) > MANY_CUT ? ROLE_WARNING
                                                                                    : ROLE_TEXT,
                    "script frames unknown %s",
                    units_share(totals->lacks_script, totals->samples).text);
}

/* How far the samples can be trusted. */
static void draw_health(struct scene *scene, struct pen pen)
{
    const struct totals *totals = &scene->results->totals;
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

/* Failures, progress and unread warnings. Takes what it needs, up to `lines`, off the pane. */
static void draw_notices(struct scene *scene, struct pane *pane, int lines)
{
    if (has_command_failed(scene))
        take_lines(pane, &lines, ROLE_WARNING,
                   "! the command failed; its output is printed when you quit");
    if (scene->status.failure)
        take_lines(pane, &lines, ROLE_HOT, scene->status.failure->text);
    if (scene->results->comparison_error.text[0])
        take_lines(pane, &lines, ROLE_HOT, scene->results->comparison_error.text);
    if (scene->results->comparison && comparison_totals(scene->results->comparison)->caveat)
        take_lines(pane, &lines, ROLE_WARNING,
                   comparison_totals(scene->results->comparison)->caveat);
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
    struct buffer note = {0};
    verdict_explain_blind_spot(&note, scene->results->analysis);
    take_lines(pane, &lines, ROLE_DIM, buffer_text(&note));
    buffer_free(&note);
}

static void add_comparison(const struct scene *scene, struct buffer *line)
{
    const struct compared_totals *totals = comparison_totals(scene->results->comparison);
    buffer_printf(line, "[%s: %s to %s, %s%s] ", totals->per_second ? "per second" : "change",
                  weight_text(&totals->event, totals->weight.before).text,
                  weight_text(&totals->event, totals->weight.after).text,
                  figure_change(&totals->weight).text,
                  totals->weight.significance == CHANGE_NOISE ? " (noise)" : "");
}

/* Of several zooms or ranges, only the latest is in force. */
static void add_steps(const struct scene *scene, struct buffer *line, bool in_tree)
{
    const struct view_step *zoom = in_tree ? scene_step(scene, STEP_ZOOM) : NULL;
    const struct view_step *range = scene_step(scene, STEP_RANGE);
    const struct view_step *baseline = scene_step(scene, STEP_BASELINE);
    VEC_EACH (step, &scene->settings->steps) {
        if (step->kind == STEP_RANGE && (step != range || (baseline && step < baseline)))
            continue;
        if (step->kind == STEP_SEARCH)
            buffer_printf(line, "[search /%.40s: matched %s] ", step->label,
                          scene_percent(scene, scene->search.weight).text);
        else if (step->kind == STEP_RANGE)
            buffer_printf(line, "[range: %s] ", figure_range(step->range).text);
        else if (step->kind == STEP_BASELINE)
            buffer_printf(line, "[baseline: %s] ", figure_range(step->baseline).text);
        else if (step->kind != STEP_ZOOM || step == zoom)
            buffer_printf(line, "[%.60s] ", step->label);
    }
}

/* Filters, hidden frames, the search and the comparison, likewise. */
static void draw_filters(struct scene *scene, struct pane *pane, int lines,
                         const struct view_type *view)
{
    bool in_tree = view->shows_tree;
    const struct query *query = &scene->results->query;
    struct buffer line = {0};
    buffer_add_text(&line, query->only_own ? "[my code only] " : "");
    buffer_add_text(&line, query->hide_kernel ? "[kernel hidden] " : "");
    buffer_add_text(&line, query->hide_user ? "[user hidden] " : "");
    buffer_add_text(&line, query->hide_inlined ? "[inlined hidden] " : "");
    buffer_add_text(&line, query->show_runtime ? "[runtime frames] " : "");
    buffer_add_text(&line, query->thread_roots ? "[by thread] " : "");
    buffer_add_text(&line, in_tree && scene->settings->inverted ? "[inverted] " : "");
    add_steps(scene, &line, in_tree);
    if (scene->results->comparison && !view->shows_changes)
        buffer_add_text(&line, "[not compared here: this is After] ");
    else if (scene->results->comparison && scene->results->totals.weight > 0)
        add_comparison(scene, &line);
    if (scene->results->totals.weight < scene->results->totals.unfiltered)
        buffer_printf(
            &line, "%s of all",
            units_share(scene->results->totals.weight, scene->results->totals.unfiltered).text);
    while (line.size > 0 && line.bytes[line.size - 1] == ' ')
        line.size--;
    take_lines(pane, &lines, ROLE_FILTER, buffer_text(&line));
    buffer_free(&line);
}

static void add_button(struct layout *layout, struct pen before, struct pen after,
                       enum action action)
{
    VEC_PUSH(&layout->buttons, (struct button){before.x, after.x, before.y, action});
}

enum action layout_button_at(const struct layout *layout, int x, int y)
{
    VEC_EACH (button, &layout->buttons)
        if (y == button->y && x >= button->from && x < button->to)
            return button->action;
    return ACTION_NONE;
}

static int tabs_width(const struct tabs *tabs, const struct scene *scene, int blanks)
{
    int width = 0;
    for (enum view_id view = 0; view < VIEW_COUNT; view++)
        if (tabs_include(tabs, scene, view))
            width += (int)(strlen(scene_key(scene, tabs_action(view)).text) +
                           strlen(tabs_type(view)->title)) +
                     blanks;
    return width;
}

/* The way to the Health view, at the right of the tabs. */
static void draw_warning_count(struct layout *layout, const struct scene *scene, struct pen pen)
{
    size_t count = notices_warning_count(scene->profile);
    if (count == 0)
        return;
    struct short_text label;
    int length = snprintf(label.text, sizeof label.text, "%.12s %zu warning%s",
                          scene_key(scene, ACTION_HEALTH).text, count, count == 1 ? "" : "s");
    if (length > pen_room(&pen))
        length = (int)(strrchr(label.text, ' ') - label.text);
    struct pen corner = pen_take_right(&pen, length);
    struct pen start = corner;
    pen_clipped(&corner, ROLE_WARNING, label.text);
    add_button(layout, start, corner, ACTION_HEALTH);
}

/* Where they do not fit, tabs move closer, and then all but the front one shrink to their keys. */
static void draw_tabs(struct layout *layout, const struct tabs *tabs, const struct scene *scene,
                      struct pen pen)
{
    int room = pen_room(&pen) - (notices_warning_count(scene->profile) > 0 ? WARNINGS_WIDTH : 0);
    bool roomy = tabs_width(tabs, scene, 3) <= room;
    int excess = tabs_width(tabs, scene, 2) + 2 - room;
    int left_out = 0;
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        if (!tabs_include(tabs, scene, view))
            continue;
        struct pen start = pen;
        struct short_text key = scene_key(scene, tabs_action(view));
        const char *title = tabs_type(view)->title;
        if (view == tabs->front) {
            pen_blank(&pen, !roomy);
            pen_printf(&pen, ROLE_SELECTED, "[%s %s]", key.text, title);
        } else if (!roomy && left_out < excess && (view > VIEW_ICICLE || room < NARROW_TABS)) {
            pen_printf(&pen, ROLE_KEY, " %s", key.text);
            left_out += (int)strlen(title) + 1;
        } else {
            pen_printf(&pen, ROLE_KEY, " %s ", key.text);
            pen_printf(&pen, ROLE_TEXT, "%s%s", title, roomy ? " " : "");
        }
        add_button(layout, start, pen, tabs_action(view));
    }
    if (tabs->front != VIEW_HEALTH)
        draw_warning_count(layout, scene, pen);
}

static void draw_header(struct layout *layout, const struct tabs *tabs, struct scene *scene,
                        struct pane *pane, int height)
{
    if (height >= HEIGHT_FOR_TITLE)
        draw_title(scene, pane_pen(pane_take_top(pane, 1), 0));
    if (height >= HEIGHT_FOR_USAGE && (scene->results->usage.span > 0 || scene->status.sampling)) {
        bool two_lines = pane->width < USAGE_ON_ONE_LINE && height >= HEIGHT_FOR_VERDICT_LINE;
        struct pane lines = pane_take_top(pane, two_lines ? 2 : 1);
        if (scene->results->usage.span > 0)
            draw_usage(scene, lines);
    }
    int health_line = pane->y;
    if (height >= HEIGHT_FOR_HEALTH)
        draw_health(scene, pane_pen(pane_take_top(pane, 1), 0));
    draw_notices(scene, pane, height / LINES_PER_NOTICE_LINE);
    for (int y = health_line; y < pane->y; y++)
        VEC_PUSH(&layout->buttons, (struct button){0, pane->width, y, ACTION_HEALTH});
    if (height >= HEIGHT_FOR_TABS)
        draw_tabs(layout, tabs, scene, pane_pen(pane_take_top(pane, 1), 0));
    draw_filters(scene, pane, (height + 3) / LINES_PER_NOTICE_LINE, tabs_type(tabs->front));
}

static int hint_width(const struct scene *scene, struct hint hint)
{
    return (int)(strlen(scene_key(scene, hint.action).text) + strlen(hint.label)) + 3;
}

/* Draws a hint if it fits with `reserve` columns to spare. */
static void draw_hint(struct layout *layout, const struct scene *scene, struct pen *pen,
                      struct hint hint, int reserve)
{
    struct short_text key = scene_key(scene, hint.action);
    if (!key.text[0] || hint_width(scene, hint) - 2 + reserve > pen_room(pen))
        return;
    struct pen start = *pen;
    pen_text(pen, ROLE_KEY, key.text);
    pen_printf(pen, ROLE_TEXT, " %s", hint.label);
    add_button(layout, start, *pen, hint.action);
    pen_blank(pen, 2);
}

/* Threads that only wait, as in a pool, outweigh all else in wall time. */
static bool may_show_idle_threads(const struct scene *scene)
{
    enum event_kind kind = scene->results->totals.event.kind;
    return (kind == EVENT_WALL || kind == EVENT_WAIT) && scene->results->usage.threads > 1 &&
           !scene_filter(scene, FILTER_HIDE_IDLE, NULL);
}

static void draw_footer(struct layout *layout, const struct tabs *tabs, const struct scene *scene,
                        struct pen pen)
{
    const struct hint help = {ACTION_HELP, "help"};
    const char *quitting = scene->status.runs_command ? "quit, end command" : "quit";
    const struct hint quit = {ACTION_QUIT, tabs->front == VIEW_HELP ? "close" : quitting};
    const struct view_type *type = tabs_type(tabs->front);
    int reserve = hint_width(scene, help) + hint_width(scene, quit);
    if (type->opens_on_top || scene->settings->steps.count > 0)
        draw_hint(layout, scene, &pen, (struct hint){ACTION_BACK, "back"}, reserve);
    if (type->lists_functions) {
        draw_hint(layout, scene, &pen, (struct hint){ACTION_SNAPSHOT, "snapshot"}, reserve);
        draw_hint(layout, scene, &pen, (struct hint){ACTION_KERNEL, "kernel"}, reserve);
        if (may_show_idle_threads(scene))
            draw_hint(layout, scene, &pen, (struct hint){ACTION_HIDE_IDLE, "hide idle"}, reserve);
    }
    if (tabs->front == VIEW_TABLE && scene_is_sampling(scene) &&
        pen_room(&pen) > reserve + hint_width(scene, (struct hint){ACTION_FASTER, "rate"})) {
        pen_text(&pen, ROLE_KEY, scene_key(scene, ACTION_SLOWER).text);
        draw_hint(layout, scene, &pen, (struct hint){ACTION_FASTER, "rate"}, 0);
    }
    bool has_modes = scene_is_sampling(scene) || scene_event_of_kind(scene, EVENT_WAIT);
    for (size_t i = 0; i < MOST_HINTS && type->hints[i].label; i++)
        if (type->hints[i].action != ACTION_MODE || has_modes)
            draw_hint(layout, scene, &pen, type->hints[i], reserve);
    draw_hint(layout, scene, &pen, help, 0);
    draw_hint(layout, scene, &pen, quit, 0);
}

/* A message covers the detail line and the view's last rows, so that no row moves for it. */
static void draw_message(struct scene *scene, struct pane pane)
{
    const char *text = buffer_text(&scene->message);
    int needed = pane_wrap((struct pane){pane.grid, .width = pane.width}, 0, ROLE_TEXT, text);
    struct pane room = pane_take_bottom(&pane, MIN(needed, (pane.height + 1) / 2));
    for (int line = 0; line < room.height; line++) {
        struct pen pen = pane_pen(room, line);
        pen_blank(&pen, room.width);
    }
    pane_wrap(room, 0, scene->message_role, text);
}

struct pen layout_draw(struct layout *layout, struct tabs *tabs, struct scene *scene,
                       struct pane pane, bool prompting)
{
    const struct view_type *type = tabs_type(tabs->front);
    int height = pane.height;
    layout->buttons.count = 0;
    struct pen last =
        pane_pen(pane_take_bottom(&pane, prompting || height >= HEIGHT_FOR_FOOTER), 0);
    if (!prompting)
        draw_footer(layout, tabs, scene, last);
    if (!type->whole_screen)
        draw_header(layout, tabs, scene, &pane, height);
    layout->body = pane;
    struct pen details = pane_pen(pane_take_bottom(&layout->body, height >= HEIGHT_FOR_DETAILS), 0);
    if (tabs_is_usable(tabs, scene)) {
        type->draw(tabs->states[tabs->front], scene, layout->body);
        if (type->describe)
            type->describe(tabs->states[tabs->front], scene, &details);
    } else {
        empty_draw(scene, layout->body);
    }
    draw_message(scene, pane);
    return last;
}
