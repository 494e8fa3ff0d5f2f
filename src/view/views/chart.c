/* The Chart: one thread's probed calls and stacks, with time from left to right. */
#include "profile/query/chart.h"

#include "base/clock.h"
#include "base/sums.h"
#include "profile/model/code.h"
#include "profile/query/time_of_day.h"
#include "view/empty.h"
#include "view/figures.h"
#include "view/view.h"
#include "view/views/time_axis.h"

#include <string.h>

#define SHORTEST_SPAN MICROSECOND

enum {
    FIRST_COLUMNS = 80 /* until it has been drawn */
};

struct chart_state {
    struct chart data;
    struct list list;
    uint32_t columns;
    uint32_t tid;
    uint64_t moment;              /* of the cursor */
    struct time_range selected;   /* the scene's range, within which the zooms were made */
    VEC(struct time_range) zooms; /* the last is shown */
};

static const struct chart_box *current_box(const struct chart_state *state)
{
    return chart_box_near(&state->data, state->list.cursor,
                          chart_column(&state->data, state->moment));
}

static const struct thread_record *thread_at(const struct chart *data, size_t place)
{
    return timed_spans_thread(data->spans, data->threads.items[place]);
}

static void select_box(const struct chart_state *state, struct scene *scene)
{
    const struct chart_box *box = current_box(state);
    if (!box)
        return;
    scene_select(scene, box->function);
    scene->selection.pid = thread_at(&state->data, state->data.shown)->pid;
    scene->selection.tid = thread_at(&state->data, state->data.shown)->tid;
}

static void rebuild(struct chart_state *state, struct scene *scene)
{
    struct query query = scene->results->query;
    struct time_range selected =
        scene_step(scene, STEP_RANGE) ? query.range : (struct time_range){0};
    if (selected.from != state->selected.from || selected.to != state->selected.to)
        state->zooms.count = 0;
    state->selected = selected;
    if (state->zooms.count > 0) {
        query.range = VEC_LAST(&state->zooms);
        query.window = 0;
    }
    chart_build(&state->data, scene->profile, &query, state->tid,
                state->columns ? state->columns : FIRST_COLUMNS);
    size_t rows = state->data.rows.count;
    list_replace(&state->list, rows, MIN(state->list.cursor, saturating_rise(1, rows)));
    if (state->data.threads.count > 0 && state->tid == 0)
        state->tid = thread_at(&state->data, state->data.shown)->tid;
}

static void update(void *view, struct scene *scene)
{
    rebuild(view, scene);
    if (scene->selection.tid == ((struct chart_state *)view)->tid)
        select_box(view, scene);
}

static void move_to_box(struct chart_state *state, const struct chart_box *box)
{
    const struct chart *data = &state->data;
    uint64_t from = MAX(box->time.from, data->range.from);
    state->moment = from + saturating_rise(from, MIN(box->time.to, data->range.to)) / 2;
    uint32_t column = chart_column(data, state->moment);
    if (column < box->from || column >= box->to)
        state->moment = data->range.from + (data->range.to - data->range.from) / data->columns *
                                               (box->from + box->to) / 2;
}

/* Goes to the selected thread, and to the widest box of the selected function. */
static void arrive(void *view, struct scene *scene)
{
    struct chart_state *state = view;
    if (scene->selection.tid != 0 && scene->selection.tid != state->tid) {
        state->tid = scene->selection.tid;
        rebuild(state, scene);
    }
    uint32_t widest = 0;
    for (size_t row = 0; row < state->data.rows.count; row++) {
        VEC_EACH (box, &state->data.rows.items[row]) {
            if (box->function != scene->selection.function || box->to - box->from <= widest)
                continue;
            widest = box->to - box->from;
            state->list.cursor = row;
            move_to_box(state, box);
        }
    }
    select_box(state, scene);
}

static enum role box_role(struct scene *scene, const struct chart_box *box)
{
    const struct function *function = profile_function(scene->profile, box->function);
    if (scene_matches(scene, box->function))
        return ROLE_BOX_MATCH;
    if (function->flags & FRAME_MARKER)
        return function_is_wait(function) ? ROLE_BOX_WAIT : ROLE_BOX_PLAIN;
    switch (figure_function_role(scene, box->function, function->flags)) {
    case ROLE_KERNEL:
        return (enum role)(ROLE_BOX_KERNEL + box->function % 2);
    case ROLE_SCRIPT:
        return (enum role)(ROLE_BOX_JIT + box->function % 2);
    case ROLE_LIBRARY:
        return (enum role)(ROLE_BOX_LIBRARY + box->function % 2);
    default:
        return (enum role)(ROLE_BOX_USER + box->function % 3);
    }
}

/* The edges say what colour says, for terminals that have none. */
static void draw_box(struct scene *scene, struct pen pen, const struct chart_box *box,
                     bool is_current)
{
    enum role role = is_current ? ROLE_BOX_SELECTED : box_role(scene, box);
    const char *edges = is_current ? "><" : role == ROLE_BOX_MATCH ? "//" : "[]";
    pen_take(&pen, (int)box->from);
    pen = pen_take(&pen, (int)(box->to - box->from));
    pen_paint(pen, role);
    if (pen_room(&pen) == 1) {
        pen_printf(&pen, role, "%c", edges[0] == '[' ? '|' : edges[0]);
        return;
    }
    struct pen right = pen_take_right(&pen, 1);
    pen_printf(&right, role, "%c", edges[1]);
    pen_printf(&pen, role, "%c", edges[0]);
    pen_clipped(&pen, role, figure_name_tail(scene_name(scene, box->function), pen_room(&pen)));
    struct short_text duration = units_time(box->time.to - box->time.from);
    if (box->is_exact && pen_room(&pen) > (int)strlen(duration.text) + 1)
        pen_right(&pen, role, pen_room(&pen), duration.text);
}

static void draw_title(const struct chart *data, struct scene *scene, struct pen pen)
{
    const struct thread_record *thread = thread_at(data, data->shown);
    pen_printf(&pen, ROLE_STRONG, " %s", *thread->name ? thread->name : "[unknown]");
    if (thread->tid)
        pen_printf(&pen, ROLE_DIM, " %u", thread->tid);
    if (data->threads.count > 1)
        pen_printf(&pen, ROLE_DIM, " (%zu of %zu)", data->shown + 1, data->threads.count);
    pen_printf(&pen, ROLE_TEXT, "  %s  %s", units_time(data->range.to - data->range.from).text,
               time_of_day(scene->profile, data->range.from).text);
    if (data->call_rows > 0)
        pen_text(&pen, ROLE_DIM,
                 data->rows.count > data->call_rows ? "  probed calls, then stacks"
                                                    : "  probed calls");
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct chart_state *state = view;
    const struct chart *data = &state->data;
    if (state->columns != (uint32_t)MAX(pane.width, 1)) {
        state->columns = (uint32_t)MAX(pane.width, 1);
        update(state, scene);
    }
    if (data->rows.count == 0) {
        empty_explain(pane, profile_duration(scene->profile) > 0 || scene_is_live(scene)
                                ? "Nothing was sampled or probed in this stretch of time."
                                : "This profile has no times, so there is no chart. Recordings, "
                                  "perf.data and perf script text have them.");
        return;
    }
    int top = pane.y;
    draw_title(data, scene, pane_pen(pane_take_top(&pane, pane.height > 2), 0));
    struct pen axis = pane_pen(pane_take_top(&pane, pane.height > 1), 0);
    pen_paint(axis, ROLE_HEADING);
    time_axis_draw(data->range, axis);
    state->list.heading = pane.y - top;
    const struct chart_box *current = current_box(state);
    size_t end = list_fit(&state->list, pane.height);
    for (size_t row = state->list.top; row < end; row++)
        VEC_EACH (box, &data->rows.items[row])
            draw_box(scene, pane_pen(pane, (int)(row - state->list.top)), box, box == current);
}

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct chart_state *state = view;
    const struct chart_box *box = current_box(state);
    if (!box)
        return;
    uint64_t length = box->time.to - box->time.from;
    pen_printf(pen, ROLE_STRONG, "%.40s", scene_name(scene, box->function));
    if (length == 0)
        pen_text(pen, ROLE_TEXT, "  a call that was not timed,");
    else
        pen_printf(pen, ROLE_TEXT, "  %s %s",
                   state->list.cursor < state->data.call_rows ? "a call of"
                   : box->is_exact                            ? "a wait of"
                                                              : "seen over",
                   units_time(length).text);
    pen_printf(pen, ROLE_TEXT, " at %s  %s", figure_moment(box->time.from).text,
               time_of_day(scene->profile, box->time.from).text);
}

static struct time_range whole_range(const struct scene *scene)
{
    struct query query = scene->results->query;
    query.mode = scene_event_of_kind(scene, EVENT_CPU) ? MODE_CPU : query.mode;
    return query_range(&query, scene->profile);
}

/* Shows `width` nanoseconds around the cursor, in place of the latest zoom unless `deeper`. */
static void zoom(struct chart_state *state, struct scene *scene, uint64_t width, bool deeper)
{
    struct time_range whole = whole_range(scene);
    width = MAX(width, SHORTEST_SPAN);
    state->zooms.count -= !deeper && state->zooms.count > 0;
    if (width >= whole.to - whole.from) {
        state->zooms.count = 0;
    } else {
        uint64_t from = MAX(saturating_rise(width / 2, state->moment), whole.from);
        from = MIN(from, whole.to - width);
        VEC_PUSH(&state->zooms, (struct time_range){from, from + width});
    }
    rebuild(state, scene);
}

/* Past the last box of a row, a zoomed chart moves on by half its width. */
static void step(struct chart_state *state, struct scene *scene, bool right, bool to_match)
{
    const chart_row *row = &state->data.rows.items[state->list.cursor];
    struct time_range range = state->data.range;
    size_t stride = right ? 1 : SIZE_MAX;
    size_t at = row->count > 0 ? (size_t)(current_box(state) - row->items) + stride : 0;
    while (to_match && at < row->count && !scene_matches(scene, row->items[at].function))
        at += stride;
    if (at < row->count) {
        move_to_box(state, &row->items[at]);
    } else if (state->zooms.count > 0) {
        state->moment = right ? range.to : range.from;
        zoom(state, scene, range.to - range.from, false);
    }
}

static void change_thread(struct chart_state *state, struct scene *scene, bool next)
{
    const struct chart *data = &state->data;
    size_t count = data->threads.count;
    state->tid = thread_at(data, (data->shown + (next ? 1 : count - 1)) % count)->tid;
    rebuild(state, scene);
}

static bool act_on_box(struct chart_state *state, struct scene *scene, enum action action)
{
    const struct chart_box *box = current_box(state);
    if (!box)
        return list_act(&state->list, action);
    uint64_t length = box->time.to - box->time.from;
    if (action == ACTION_ENTER) {
        state->moment = box->time.from + length / 2;
        zoom(state, scene, length + length / 8, true);
    } else if (action == ACTION_MARK && length > 0) {
        scene_select_range(scene, box->time);
    } else if (action == ACTION_LEFT || action == ACTION_RIGHT) {
        step(state, scene, action == ACTION_RIGHT, false);
    } else if (action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH) {
        step(state, scene, action == ACTION_NEXT_MATCH, scene->search.pattern != NULL);
    } else if (action == ACTION_PAGE_DOWN || action == ACTION_PAGE_UP) {
        change_thread(state, scene, action == ACTION_PAGE_DOWN);
    } else {
        return list_act(&state->list, action);
    }
    return true;
}

static bool act(void *view, struct scene *scene, enum action action)
{
    struct chart_state *state = view;
    uint64_t width = state->data.range.to - state->data.range.from;
    if (action == ACTION_EXPAND || action == ACTION_COLLAPSE) {
        zoom(state, scene, action == ACTION_EXPAND ? width / 2 : width * 2 + 1, false);
    } else if (action == ACTION_BACK && state->zooms.count > 0) {
        state->zooms.count--;
        rebuild(state, scene);
    } else if (!act_on_box(state, scene, action)) {
        return false;
    }
    select_box(state, scene);
    return true;
}

static void point(void *view, struct scene *scene, struct keystroke mouse)
{
    struct chart_state *state = view;
    if (!list_point(&state->list, mouse))
        return;
    const struct chart_box *box =
        chart_box_near(&state->data, state->list.cursor, (uint32_t)MAX(mouse.x, 0));
    if (box)
        move_to_box(state, box);
    select_box(state, scene);
}

static void release(void *view)
{
    struct chart_state *state = view;
    chart_free(&state->data);
    VEC_FREE(&state->zooms);
}

const struct view_type chart_view = {
    .title = "Chart",
    .size = sizeof(struct chart_state),
    .shows_matches = true,
    .hints = {{ACTION_ENTER, "zoom"},
              {ACTION_EXPAND, "magnify"},
              {ACTION_COLLAPSE, "shrink"},
              {ACTION_PAGE_DOWN, "next thread"},
              {ACTION_MARK, "select"},
              {ACTION_FREEZE, "freeze"},
              {ACTION_SAVE, "save as"}},
    .update = update,
    .arrive = arrive,
    .draw = draw,
    .describe = describe,
    .act = act,
    .point = point,
    .release = release,
};
