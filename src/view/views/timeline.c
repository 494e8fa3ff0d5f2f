/* The Timeline: a lane for each thread, in which a range of time can be selected. */
#include "base/clock.h"
#include "base/text.h"
#include "profile/model/weight.h"
#include "profile/query/time_of_day.h"
#include "view/empty.h"
#include "view/figures.h"
#include "view/scene.h"
#include "view/view.h"
#include "view/views/marks.h"
#include "view/views/time_axis.h"

#include <string.h>

#define LIGHT_LOAD 0.4

enum {
    LOAD_WIDTH = 9,
    FAINTEST_WAIT = 8,  /* a wait gets a letter from this fraction of a column */
    WIDEST_SPIKE = 3,   /* buckets */
    FIRST_BUCKETS = 56, /* until it has been drawn */
};

/* What fills a column: one CPU for a thread, and otherwise the busiest bucket. */
static uint64_t full_height(const struct timeline *timeline, const struct lane *lane)
{
    bool is_time = weight_is_time(&timeline->event);
    const struct lane *measure = is_time ? lane : &timeline->all;
    uint64_t full = is_time ? timeline->bucket_span : 0;
    for (size_t i = 0; i < timeline->bucket_count && (!is_time || lane == &timeline->all); i++)
        full = MAX(full, measure->buckets[i].user + measure->buckets[i].kernel);
    return MAX(full, 1);
}

/* Without block characters, the letter tells the kind and its case the load. */
static void draw_bucket(struct pen *pen, struct activity activity, uint64_t full)
{
    uint64_t running = activity.user + activity.kernel;
    bool in_kernel = activity.kernel > activity.user;
    enum role role = in_kernel ? ROLE_KERNEL : ROLE_USER;
    double share = (double)running / (double)full;
    if (running == 0)
        pen_symbol(pen, ROLE_WAIT, 1, activity.waiting ? '.' : ' ', activity.waiting ? "·" : " ");
    else if (!pen->grid->unicode)
        pen_text(pen, role,
                 in_kernel            ? share < LIGHT_LOAD ? "k" : "K"
                 : share < LIGHT_LOAD ? "+"
                                      : "#");
    else if (in_kernel && share >= 0.75)
        pen_text(pen, role, "▒");
    else
        pen_level(pen, role, share * 7 / 8); /* the top eighth keeps lanes apart */
}

/* The initial of a kind of wait, but r for every wait for a CPU and f for a page fault. */
static char wait_letter(const char *marker)
{
    if (!text_starts_with(marker, MARKER_WAIT_PREFIX) || text_equal(marker, MARKER_WAIT("other")))
        return 'w';
    if (text_equal(marker, MARKER_WAIT("preempted")))
        return 'r';
    if (text_equal(marker, MARKER_WAIT("page fault")))
        return 'f';
    return marker[strlen(MARKER_WAIT_PREFIX)];
}

/* Draws what a lane did in each bucket. In the sum of the lanes, waits never hide work. */
static void draw_activity(const struct timeline *timeline, const struct marks *marks,
                          const struct profile *profile, const struct lane *lane, struct pen pen)
{
    uint64_t full = full_height(timeline, lane);
    for (size_t i = 0; i < timeline->bucket_count; i++) {
        struct wait_mark wait = marks_wait(marks, lane->thread.tid, i);
        uint64_t running = lane->buckets[i].user + lane->buckets[i].kernel;
        if (wait.time > running && wait.time > timeline->bucket_span / FAINTEST_WAIT &&
            (lane->thread.tid != 0 || running == 0))
            pen_printf(&pen, ROLE_WAIT, "%c",
                       wait_letter(profile_function(profile, wait.kind)->name));
        else
            draw_bucket(&pen, lane->buckets[i], full);
    }
}

/* Draws the hottest functions as boxes. */
static void draw_leaders(struct scene *scene, const struct leaders *leaders,
                         const struct marks *marks, struct pen pen)
{
    const function_id *functions = leaders->functions.items;
    if (leaders->functions.count == 0)
        pen_printf(&pen, ROLE_DIM, "too many samples; %s magnifies",
                   scene_key(scene, ACTION_EXPAND).text);
    for (size_t from = 0, to = 0; from < leaders->functions.count; from = to) {
        to = leaders_phase_end(leaders, from, true) + 1;
        struct pen box = pen_take(&pen, (int)(to - from));
        if (functions[from] == LEADERS_VARIOUS)
            pen_clipped(&box, ROLE_DIM, "|various");
        if (functions[from] == 0 || functions[from] == LEADERS_VARIOUS)
            continue;
        enum role role = (enum role)(ROLE_BOX_USER + functions[from] % 3);
        if (profile_function(scene->profile, functions[from])->flags & FRAME_KERNEL)
            role = ROLE_BOX_KERNEL;
        bool is_stall = marks->stalls.items[from] != 0;
        role = is_stall ? ROLE_BOX_WAIT : role;
        pen_paint(box, role);
        pen_text(&box, role, is_stall ? "!" : "|");
        pen_clipped(&box, role,
                    figure_name_tail(scene_name(scene, functions[from]), pen_room(&box)));
    }
}

/* Says what the characters of a lane mean. */
static void draw_legend(const struct timeline *timeline, struct pen *pen)
{
    pen_symbol(pen, ROLE_USER, 1, '#', "▇");
    if (text_equal(timeline->event.unit, UNIT_BYTES)) {
        pen_printf(pen, ROLE_DIM, " %s", timeline->event.name);
        return;
    }
    pen_text(pen, ROLE_DIM, " running  ");
    if (timeline->event.flags & EVENT_MISSES_KERNEL) {
        pen_text(pen, ROLE_WARNING, "kernel time is not told apart");
        return;
    }
    pen_symbol(pen, ROLE_KERNEL, 1, 'K', "▒");
    pen_text(pen, ROLE_DIM, " kernel  ");
    pen_symbol(pen, ROLE_WAIT, timeline->has_waits, '.', "·");
    pen_text(pen, ROLE_DIM,
             timeline->has_waits ? " idle  a-z held up  ! stall" : "blank: no samples");
}

#define SHORTEST_SPAN (10 * MILLISECOND)

struct timeline_state {
    struct timeline data;
    struct leaders leaders;
    struct marks marks;
    struct list list; /* row 0 is the sum of the lanes */
    uint32_t tid;     /* of the lane under the cursor */
    size_t buckets;
    int label_width;
    struct time_range span; /* what is magnified; `to` 0 for the whole run */
    uint64_t moment;        /* of the cursor */
    uint64_t mark;          /* the other end of the range being chosen */
    bool marking;
    bool dragged;
    bool has_moved; /* until then, the cursor of a live run stays at the present */
};

static const struct lane *lane_at(const struct timeline_state *state, size_t row)
{
    return row == 0 ? &state->data.all : &state->data.lanes.items[row - 1];
}

/* The function that was selected stays so, for the next view. */
static void select_lane(struct timeline_state *state, struct scene *scene)
{
    const struct thread_record *thread = &lane_at(state, state->list.cursor)->thread;
    state->tid = thread->tid;
    scene->selection.pid = thread->pid;
    scene->selection.tid = thread->tid;
}

static void update(void *view, struct scene *scene)
{
    struct timeline_state *state = view;
    struct query query = scene->results->query;
    query.window = 0;
    if (query.mode != MODE_DEFAULT && scene_event_of_kind(scene, EVENT_CPU))
        query.mode = MODE_CPU; /* which spans the whole run; the lanes show waits in any mode */
    query.range = state->span.to ? state->span : (struct time_range){0, scene->results->until};
    timeline_build(&state->data, scene->profile, &query,
                   state->buckets ? state->buckets : FIRST_BUCKETS);
    leaders_find(&state->leaders, scene->profile, &query, &state->data);
    marks_find(&state->marks, scene->profile, &query, &state->data, &scene->search);
    for (size_t i = 0; i < state->leaders.functions.count; i++)
        if (state->marks.stalls.items[i] != 0)
            state->leaders.functions.items[i] = state->marks.stalls.items[i];
    if (!state->has_moved && scene_is_live(scene))
        state->moment = scene->results->until - MIN(scene->results->until, 1);
    size_t cursor = 0;
    for (size_t row = 1; row <= state->data.lanes.count && state->tid; row++)
        if (lane_at(state, row)->thread.tid == state->tid)
            cursor = row;
    list_replace(&state->list, state->data.lanes.count + 1, cursor);
    select_lane(state, scene);
}

static size_t cursor_bucket(const struct timeline_state *state)
{
    return leaders_bucket_at(&state->data, state->moment);
}

/* From the mark to the cursor, in whole buckets. Without a mark, the cursor's phase. */
static struct time_range marked_range(const struct timeline_state *state)
{
    const struct timeline *data = &state->data;
    if (!state->marking) {
        size_t first = leaders_phase_end(&state->leaders, cursor_bucket(state), false);
        size_t last = leaders_phase_end(&state->leaders, cursor_bucket(state), true);
        return (struct time_range){timeline_bucket_start(data, first),
                                   timeline_bucket_start(data, last + 1)};
    }
    uint64_t from = MIN(state->mark, state->moment);
    uint64_t to = MAX(state->mark, state->moment);
    return (struct time_range){
        MIN(from, timeline_bucket_start(data, leaders_bucket_at(data, from))),
        MAX(to, timeline_bucket_start(data, leaders_bucket_at(data, to) + 1)),
    };
}

static int first_column(const struct timeline_state *state)
{
    return state->label_width + LOAD_WIDTH + 1;
}

/* The range that the other views show, with the one being chosen in its place. */
static void draw_ruler(const struct timeline_state *state, const struct scene *scene,
                       struct pen pen)
{
    struct time_range range = state->marking ? marked_range(state) : scene->results->totals.range;
    bool whole = !state->marking && range.from == 0 && range.to >= scene->results->until;
    struct pen label = pen_take(&pen, first_column(state));
    pen_text(&label, ROLE_DIM, whole ? "" : state->marking ? " selecting" : " shown in views");
    for (size_t i = 0; i < state->data.bucket_count; i++) {
        uint64_t start = timeline_bucket_start(&state->data, i);
        bool inside =
            !whole && start < range.to && timeline_bucket_start(&state->data, i + 1) > range.from;
        if (i == cursor_bucket(state))
            pen_symbol(&pen, ROLE_KEY, 1, 'v', "▼");
        else
            pen_symbol(&pen, ROLE_FILTER, 1, inside ? '=' : ' ', inside ? "━" : " ");
    }
}

static void draw_lane(const struct timeline_state *state, const struct scene *scene, struct pen pen,
                      size_t row)
{
    const struct timeline *data = &state->data;
    const struct lane *lane = lane_at(state, row);
    uint64_t running = lane->sum.user + lane->sum.kernel;
    struct pen label = pen_take(&pen, state->label_width - 1);
    if (lane->thread.tid) {
        struct short_text tid = units_decimal(lane->thread.tid, 0);
        struct pen number = pen_take_right(&label, grid_measure(pen.grid, tid.text) + 1);
        pen_right(&number, ROLE_DIM, pen_room(&number), tid.text);
    }
    pen_text(&label, row == 0 ? ROLE_STRONG : ROLE_TEXT,
             row == 0             ? "all threads"
             : *lane->thread.name ? lane->thread.name
                                  : "[unknown]");
    struct short_text load = weight_text(&data->event, running);
    if (weight_is_time(&data->event))
        snprintf(load.text, sizeof load.text, "%.0f%%",
                 units_percent(running, data->range.to - data->range.from));
    pen_right(&pen, ROLE_TEXT, LOAD_WIDTH, load.text);
    pen_take(&pen, 1);
    draw_activity(data, &state->marks, scene->profile, lane, pen);
    if (row == state->list.cursor) {
        pen_paint((struct pen){pen.grid, 0, pen.y, pen.x}, ROLE_SELECTED);
        pen_take(&pen, (int)cursor_bucket(state));
        pen_paint(pen_take(&pen, 1), ROLE_SELECTED);
    }
}

static void draw_matches(const struct timeline_state *state, struct pen pen)
{
    pen_left(&pen, ROLE_DIM, first_column(state), " search matches");
    VEC_EACH (match, &state->marks.matches)
        pen_text(&pen, *match ? ROLE_MATCH : ROLE_TEXT, *match ? "/" : " ");
}

static void draw_headings(struct timeline_state *state, struct scene *scene, struct pane *pane)
{
    int top = pane->y;
    struct pen axis = pane_pen(pane_take_top(pane, pane->height > 2), 0);
    pen_paint(axis, ROLE_HEADING);
    pen_left(&axis, ROLE_HEADING, state->label_width, " Thread");
    pen_right(&axis, ROLE_HEADING, LOAD_WIDTH, weight_is_time(&state->data.event) ? "Load" : "Sum");
    pen_take(&axis, 1);
    time_axis_draw(state->data.range, axis);
    draw_ruler(state, scene, pane_pen(pane_take_top(pane, pane->height > 1), 0));
    struct pen leaders = pane_pen(pane_take_top(pane, pane->height > 2), 0);
    pen_left(&leaders, ROLE_DIM, first_column(state), " hottest function");
    draw_leaders(scene, &state->leaders, &state->marks, leaders);
    if (scene->search.pattern && pane->height > 2)
        draw_matches(state, pane_pen(pane_take_top(pane, 1), 0));
    state->list.heading = pane->y - top;
    struct pen legend = pane_pen(pane_take_bottom(pane, pane->height > 5), 0);
    struct pen clock = pen_take(&legend, first_column(state));
    pen_printf(&clock, ROLE_DIM, " %s", time_of_day(scene->profile, state->moment).text);
    draw_legend(&state->data, &legend);
}

static void draw_memory(const struct timeline_state *state, const struct scene *scene,
                        struct pane *pane)
{
    const struct timeline *data = &state->data;
    struct time_range range = {timeline_bucket_start(data, 0),
                               timeline_bucket_start(data, data->bucket_count)};
    uint64_t resident = profile_usage(scene->profile, range).resident;
    if (resident == 0 || pane->height < 3)
        return;
    struct pen pen = pane_pen(pane_take_bottom(pane, 1), 0);
    struct pen label = pen_take(&pen, first_column(state));
    pen_text(&label, ROLE_DIM, " resident");
    pen_right(&label, ROLE_TEXT, pen_room(&label) - 1, units_bytes(resident).text);
    draw_resident(pen_take(&pen, (int)data->bucket_count), scene->profile, range);
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct timeline_state *state = view;
    state->label_width = pane.width >= WIDE_SCREEN ? 25 : MIN(pane.width / 4, 19);
    size_t buckets = (size_t)MAX(pane.width - first_column(state), 1);
    if (buckets != state->buckets) {
        state->buckets = buckets;
        update(state, scene);
    }
    if (state->data.bucket_count == 0) {
        if (scene_is_live(scene))
            empty_draw(scene, pane);
        else
            empty_explain(pane, "This profile has no times, so there is no timeline. Recordings, "
                                "perf.data and perf script text have them.");
        return;
    }
    draw_headings(state, scene, &pane);
    draw_memory(state, scene, &pane);
    size_t end = list_fit(&state->list, pane.height);
    for (size_t row = state->list.top; row < end; row++)
        draw_lane(state, scene, list_pen(&state->list, pane, row), row);
}

static void describe_bucket(const struct timeline_state *state, struct scene *scene,
                            struct pen *pen)
{
    size_t bucket = cursor_bucket(state);
    const struct event_record *event = &state->data.event;
    struct activity activity = lane_at(state, state->list.cursor)->buckets[bucket];
    function_id stalled = state->marks.stalls.items[bucket];
    struct wait_mark wait =
        marks_wait(&state->marks, lane_at(state, state->list.cursor)->thread.tid, bucket);
    if (stalled != 0)
        pen_printf(pen, ROLE_WARNING, "  stall in %.40s", scene_name(scene, stalled));
    if (stalled != 0 && wait.kind != 0)
        pen_printf(pen, ROLE_WAIT, " %s", scene_name(scene, wait.kind));
    bool is_split = !text_equal(event->unit, UNIT_BYTES);
    pen_printf(pen, ROLE_TEXT, "  %s %s", is_split ? "user" : event->name,
               weight_text(event, activity.user).text);
    if (is_split && !(event->flags & EVENT_MISSES_KERNEL))
        pen_printf(pen, ROLE_TEXT, "  kernel %s", weight_text(event, activity.kernel).text);
    if (state->data.has_waits)
        pen_printf(pen, ROLE_TEXT, "  waiting %s", units_time(activity.waiting).text);
    function_id leader =
        bucket < state->leaders.functions.count ? state->leaders.functions.items[bucket] : 0;
    if (stalled == 0 && wait.time > activity.user + activity.kernel)
        pen_printf(pen, ROLE_WAIT, " %s", scene_name(scene, wait.kind));
    if (stalled == 0 && leader != 0 && leader != LEADERS_VARIOUS) {
        pen_blank(pen, 2);
        draw_name(pen, ROLE_STRONG, scene_name(scene, leader));
    }
}

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct timeline_state *state = view;
    if (state->data.bucket_count == 0)
        return;
    pen_text(pen, ROLE_STRONG,
             state->marking ? figure_range(marked_range(state)).text
                            : figure_moment(state->moment).text);
    if (state->marking)
        pen_printf(pen, ROLE_TEXT, "  move to the other end; %s selects, %s cancels",
                   scene_key(scene, ACTION_ENTER).text, scene_key(scene, ACTION_BACK).text);
    else
        describe_bucket(state, scene, pen);
}

/* Magnifies `width` nanoseconds, placed so that the cursor is `before` from their start. */
static void show_span(struct timeline_state *state, struct scene *scene, uint64_t width,
                      uint64_t before)
{
    uint64_t end = scene->results->until;
    uint64_t from = MIN(state->moment - MIN(state->moment, before), end - MIN(end, width));
    state->has_moved = true;
    state->span = width < end ? (struct time_range){from, from + width} : (struct time_range){0};
    update(state, scene);
}

static void move_to(struct timeline_state *state, struct scene *scene, uint64_t moment)
{
    struct time_range range = state->data.range;
    state->moment = MIN(moment, scene->results->until - MIN(scene->results->until, 1));
    if (state->span.to && (state->moment < range.from || state->moment >= range.to))
        show_span(state, scene, range.to - range.from, (range.to - range.from) / 2);
}

static uint64_t middle_of(const struct timeline *data, size_t bucket)
{
    uint64_t start = timeline_bucket_start(data, bucket);
    return start + (timeline_bucket_start(data, bucket + 1) - start) / 2;
}

static void step(struct timeline_state *state, struct scene *scene, bool right)
{
    uint64_t middle = middle_of(&state->data, cursor_bucket(state));
    uint64_t span = state->data.bucket_span;
    move_to(state, scene, right ? middle + span : middle - MIN(middle, span));
}

static void step_to_phase(struct timeline_state *state, struct scene *scene, bool right)
{
    size_t edge = leaders_phase_end(&state->leaders, cursor_bucket(state), right);
    state->moment = middle_of(&state->data, edge);
    step(state, scene, right);
}

/* From a spike within a phase, the next stop is the next spike, and not that phase again. */
static void step_to_news(struct timeline_state *state, struct scene *scene, bool right)
{
    const struct leaders *leaders = &state->leaders;
    size_t first = leaders_phase_end(leaders, cursor_bucket(state), false);
    size_t last = leaders_phase_end(leaders, cursor_bucket(state), true);
    bool is_spike = first > 0 && last + 1 < leaders->functions.count &&
                    last - first < WIDEST_SPIKE &&
                    leaders->functions.items[first - 1] == leaders->functions.items[last + 1];
    step_to_phase(state, scene, right);
    if (is_spike)
        step_to_phase(state, scene, right);
}

static void step_to_match(struct timeline_state *state, bool right)
{
    const function_id *matches = state->marks.matches.items;
    size_t count = state->marks.matches.count;
    size_t from = cursor_bucket(state);
    for (size_t i = 1; i <= count; i++) {
        size_t bucket = (from + (right ? i : count - i)) % count;
        if (matches[bucket] != 0 && (bucket == 0 || matches[bucket - 1] == 0)) {
            state->moment = middle_of(&state->data, bucket);
            return;
        }
    }
}

static void start_marking(struct timeline_state *state)
{
    if (!state->marking)
        state->mark = state->moment;
    state->marking = true;
}

static void select_marked(struct timeline_state *state, struct scene *scene)
{
    struct time_range range = marked_range(state);
    if (range.to <= range.from)
        return;
    scene_select_range(scene, range);
    scene_select(scene, 0);
    state->marking = false;
    scene_say(scene, "every view now shows only this range; %s undoes that",
              scene_key(scene, ACTION_BACK).text);
}

static bool act(void *view, struct scene *scene, enum action action)
{
    struct timeline_state *state = view;
    uint64_t width = state->data.range.to - state->data.range.from;
    if (state->data.bucket_count == 0)
        return false;
    if (action == ACTION_EXTEND_LEFT || action == ACTION_EXTEND_RIGHT) {
        start_marking(state);
        step(state, scene, action == ACTION_EXTEND_RIGHT);
    } else if (action == ACTION_LEFT || action == ACTION_RIGHT) {
        step(state, scene, action == ACTION_RIGHT);
    } else if (action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH) {
        if (scene->search.pattern)
            step_to_match(state, action == ACTION_NEXT_MATCH);
        else if (action == ACTION_NEXT_MATCH && !state->has_moved && scene_is_live(scene))
            step_to_news(state, scene, false); /* nothing follows the present */
        else
            step_to_news(state, scene, action == ACTION_NEXT_MATCH);
    } else if (action == ACTION_HOME || action == ACTION_END) {
        move_to(state, scene, action == ACTION_HOME ? 0 : UINT64_MAX);
    } else if (action == ACTION_EXPAND || action == ACTION_COLLAPSE) {
        width = action == ACTION_EXPAND ? MAX(width / 2, SHORTEST_SPAN) : width * 2 + 1;
        show_span(state, scene, width, width / 2);
    } else if (action == ACTION_MARK && !state->marking) {
        start_marking(state);
    } else if (action == ACTION_MARK || action == ACTION_ENTER) {
        select_marked(state, scene);
    } else if (action == ACTION_BACK && state->marking) {
        state->marking = false;
    } else if (action == ACTION_BACK && state->span.to && scene->settings->steps.count == 0) {
        show_span(state, scene, UINT64_MAX, 0);
    } else if (list_act(&state->list, action)) {
        select_lane(state, scene);
        return true;
    } else {
        return false;
    }
    state->has_moved = action != ACTION_END;
    return true;
}

static void point(void *view, struct scene *scene, struct keystroke mouse)
{
    struct timeline_state *state = view;
    if (state->data.bucket_count == 0)
        return;
    if (list_point(&state->list, mouse))
        select_lane(state, scene);
    int column = mouse.x - first_column(state);
    if (mouse.key == PRESS_CLICK && column < 0)
        return;
    size_t bucket = MIN((size_t)MAX(column, 0), state->data.bucket_count - 1);
    state->has_moved = true;
    if (mouse.key == PRESS_CLICK) {
        state->dragged = false;
    } else if (!state->dragged && column >= 0 && bucket != cursor_bucket(state)) {
        state->mark = state->moment;
        state->marking = state->dragged = true;
    }
    if (mouse.key == PRESS_CLICK || state->dragged)
        state->moment = middle_of(&state->data, bucket);
    if (mouse.key == PRESS_RELEASE && state->dragged) {
        state->dragged = false;
        select_marked(state, scene);
    }
}

static void release(void *view)
{
    struct timeline_state *state = view;
    timeline_free(&state->data);
    VEC_FREE(&state->leaders.functions);
    marks_free(&state->marks);
}

const struct view_type timeline_view = {
    .title = "Timeline",
    .size = sizeof(struct timeline_state),
    .shows_matches = true,
    .hints = {{ACTION_MARK, "mark range"},
              {ACTION_ENTER, "select"},
              {ACTION_NEXT_MATCH, "next phase"},
              {ACTION_EXPAND, "magnify"},
              {ACTION_COLLAPSE, "shrink"},
              {ACTION_THREAD, "only thread"},
              {ACTION_FREEZE, "freeze"},
              {ACTION_SNAPSHOT, "snapshot"}},
    .update = update,
    .draw = draw,
    .describe = describe,
    .act = act,
    .point = point,
    .release = release,
};
