/* Longest: single waits and probed calls, each of which leads to its moment. */
#include "profile/query/longest.h"

#include "profile/query/time_of_day.h"
#include "view/empty.h"
#include "view/figures.h"
#include "view/view.h"

enum {
    MOST_ROWS = 1000,
    CLOCK_WIDTH = 14,
    THREAD_WIDTH = 16,
};

struct longest_state {
    struct longest data;
    struct list list;
    struct time_range chosen; /* of the row under the cursor, once that has moved */
};

static function_id function_of_row(const void *view, size_t row)
{
    const struct longest *data = &((const struct longest_state *)view)->data;
    const struct timed_span *span = &data->rows.items[row];
    return span->kind == TIMED_CALL ? timed_spans_leaf(data->spans, span->stack)
                                    : timed_spans_culprit(data->spans, span->stack);
}

static void select_row(struct longest_state *state, struct scene *scene)
{
    if (state->list.count == 0)
        return;
    const struct timed_span *span = &state->data.rows.items[state->list.cursor];
    const struct thread_record *thread = timed_spans_thread(state->data.spans, span->thread);
    state->chosen = span->time;
    scene_select(scene, function_of_row(state, state->list.cursor));
    scene->selection.pid = thread->pid;
    scene->selection.tid = thread->tid;
}

static void update(void *view, struct scene *scene)
{
    struct longest_state *state = view;
    longest_find(&state->data, scene->profile, &scene->results->query, TIMED_WAIT | TIMED_CALL,
                 MOST_ROWS);
    size_t cursor = 0;
    for (size_t row = state->data.rows.count; row-- > 0 && state->list.cursor > 0;)
        if (state->data.rows.items[row].time.from == state->chosen.from)
            cursor = row;
    list_replace(&state->list, state->data.rows.count, cursor);
    select_row(state, scene);
}

static void arrive(void *view, struct scene *scene)
{
    select_row(view, scene);
}

static void draw_columns(struct pen *pen, enum role role, const char *const columns[static 4])
{
    bool roomy = pen->grid->width >= NARROW_SCREEN;
    pen_right(pen, role, AMOUNT_WIDTH, columns[0]);
    pen_right(pen, role, AMOUNT_WIDTH + 1, columns[1]);
    pen_right(pen, role, roomy ? CLOCK_WIDTH : 0, columns[2]);
    pen_take(pen, 2);
    pen_left(pen, role,
             !roomy                            ? 0
             : pen->grid->width >= WIDE_SCREEN ? THREAD_WIDTH
                                               : AMOUNT_WIDTH,
             columns[3]);
    pen_take(pen, roomy);
}

static void draw_row(struct longest_state *state, struct scene *scene, struct pen pen, size_t row)
{
    const struct timed_spans *spans = state->data.spans;
    const struct timed_span *span = &state->data.rows.items[row];
    draw_columns(&pen, ROLE_TEXT,
                 (const char *[]){units_time(span->time.to - span->time.from).text,
                                  figure_moment(span->time.from).text,
                                  time_of_day(scene->profile, span->time.from).text,
                                  timed_spans_thread(spans, span->thread)->name});
    function_id function = function_of_row(state, row);
    function_id leaf = timed_spans_leaf(spans, span->stack);
    draw_function(&pen, scene, function, profile_function(scene->profile, function)->flags);
    if (span->kind == TIMED_CALL)
        pen_text(&pen, ROLE_DIM, "  call");
    else if (leaf != function)
        pen_printf(&pen, ROLE_WAIT, "  %s", scene_name(scene, leaf));
}

static void explain_emptiness(struct scene *scene, struct pane pane)
{
    if (scene_event_of_kind(scene, EVENT_WAIT)) {
        empty_explain(pane, "There are no waits here but idle ones, and no probed calls.");
    } else if (!scene_is_sampling(scene)) {
        empty_explain(pane, "This profile has no single waits or calls. Record with --mode wall "
                            "or --function to get them.");
    } else {
        char *text =
            xasprintf("No waits or calls yet. %s collects waits, and %s probes a function.",
                      scene_key(scene, ACTION_MODE).text, scene_key(scene, ACTION_PROBE).text);
        empty_explain(pane, text);
        free(text);
    }
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct longest_state *state = view;
    if (state->list.count == 0) {
        explain_emptiness(scene, pane);
        return;
    }
    struct pen titles = list_heading(&state->list, &pane);
    draw_columns(&titles, ROLE_HEADING,
                 (const char *[]){"Duration", "Start", "Time of day", "Thread"});
    pen_text(&titles, ROLE_HEADING, "Function");
    size_t end = list_fit(&state->list, pane.height);
    for (size_t row = state->list.top; row < end; row++)
        draw_row(state, scene, list_pen(&state->list, pane, row), row);
    list_highlight(&state->list, pane);
}

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct longest_state *state = view;
    if (state->list.count == 0)
        return;
    const struct timed_spans *spans = state->data.spans;
    const struct timed_span *span = &state->data.rows.items[state->list.cursor];
    function_id function = function_of_row(state, state->list.cursor);
    timed_stack at = span->stack;
    while (timed_spans_leaf(spans, at) != function)
        at = timed_spans_parent(spans, at);
    pen_printf(pen, ROLE_DIM, "thread %u  ", timed_spans_thread(spans, span->thread)->tid);
    pen_text(pen, ROLE_STRONG, scene_name(scene, function));
    while ((at = timed_spans_parent(spans, at)) != 0 && pen_room(pen) > 0)
        pen_printf(pen, ROLE_TEXT, " < %s", scene_name(scene, timed_spans_leaf(spans, at)));
}

static bool act(void *view, struct scene *scene, enum action action)
{
    struct longest_state *state = view;
    if (action == ACTION_ENTER && state->list.count > 0) {
        scene_select_range(scene, state->chosen);
        scene_say(scene, "every view now shows only this moment; %s charts it, %s undoes that",
                  scene_key(scene, ACTION_CHART).text, scene_key(scene, ACTION_BACK).text);
        return true;
    }
    if (!list_act(&state->list, action) &&
        !scene_find_match(scene, &state->list, action, function_of_row, state))
        return false;
    select_row(state, scene);
    return true;
}

static void point(void *view, struct scene *scene, struct keystroke mouse)
{
    struct longest_state *state = view;
    if (list_point(&state->list, mouse))
        select_row(state, scene);
}

static void release(void *view)
{
    longest_free(&((struct longest_state *)view)->data);
}

const struct view_type longest_view = {
    .title = "Longest",
    .size = sizeof(struct longest_state),
    .shows_matches = true,
    .hints = {{ACTION_ENTER, "select this moment"},
              {ACTION_CHART, "chart"},
              {ACTION_THREAD, "only thread"},
              {ACTION_DROP, "drop function"},
              {ACTION_FREEZE, "freeze"}},
    .update = update,
    .arrive = arrive,
    .draw = draw,
    .describe = describe,
    .act = act,
    .point = point,
    .release = release,
};
