/* Calls: exact counts and latencies of probed functions and system calls. */
#include "format/report/traced.h"
#include "view/empty.h"
#include "view/figures.h"
#include "view/view.h"

enum {
    COUNT_WIDTH = 13,
    TIME_WIDTH = 8,
    COLUMN_COUNT = 7, /* before the name */
    HISTOGRAM_WIDTH = 32,
    LEAST_FOR_DETAILS = 8, /* lines */
};

struct calls_state {
    traced_rows rows;
    struct list list;
    size_t index;              /* of the row under the cursor */
    struct analysis *analysis; /* of its callers */
    calling_stacks stacks;
};

static const struct traced_row *current_row(const struct calls_state *state)
{
    return &state->rows.items[state->list.cursor];
}

static void find_stacks(struct calls_state *state, struct scene *scene)
{
    event_id callers = current_row(state)->calls.callers;
    state->stacks.count = 0;
    if (callers == 0)
        return;
    if (!state->analysis)
        state->analysis = analysis_new(scene->profile);
    struct query query =
        traced_callers_query(scene->profile, current_row(state), &scene->results->query);
    analysis_update(state->analysis, &query);
    calling_stacks_find(&state->stacks, state->analysis, current_row(state));
}

static void select_row(struct calls_state *state, struct scene *scene)
{
    if (state->list.count == 0)
        return;
    state->index = current_row(state)->index;
    find_stacks(state, scene);
}

static void update(void *view, struct scene *scene)
{
    struct calls_state *state = view;
    size_t known = state->rows.count;
    traced_rows_read(&state->rows, scene->profile, &scene->results->query);
    size_t cursor = 0;
    VEC_EACH (row, &state->rows) {
        bool is_new_probe = row->index >= known && !traced_is_system_call(row);
        if (is_new_probe || (row->index == state->index && known > 0))
            cursor = (size_t)(row - state->rows.items);
        if (is_new_probe)
            break;
    }
    list_replace(&state->list, state->rows.count, cursor);
    select_row(state, scene);
}

/* The name comes last and takes the room that is left. */
static void draw_columns(struct pen *pen, enum role role,
                         const struct short_text columns[static COLUMN_COUNT])
{
    bool roomy = pen->grid->width >= NARROW_SCREEN + 2 * TIME_WIDTH;
    const int widths[] = {
        COUNT_WIDTH, roomy ? PERCENT_WIDTH : 0, roomy ? PERCENT_WIDTH : 0, TIME_WIDTH,
        TIME_WIDTH,  roomy ? TIME_WIDTH : 0,    roomy ? TIME_WIDTH : 0};
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        pen_right(pen, role, widths[i], columns[i].text);
    pen_take(pen, 2);
}

static void draw_row(struct scene *scene, struct pen pen, const struct traced_row *row)
{
    const struct calls_record *calls = &row->calls;
    struct short_text columns[COLUMN_COUNT] = {traced_count_text(row), traced_rate_text(row)};
    if (traced_is_system_call(row))
        columns[2] = units_scaled(row->failures);
    if (row->latencies.count > 0) {
        columns[3] = units_time(calls->total);
        columns[4] = units_time(traced_percentile(row, 50));
        columns[5] = units_time(traced_percentile(row, 99));
        columns[6] = units_time(calls->longest);
    }
    draw_columns(&pen, ROLE_TEXT, columns);
    if ((calls->flags & CALLS_HAVE_STOPPED) && scene_is_live(scene))
        pen_text(&pen, ROLE_DIM, "(off) ");
    if (row->narrows_count_only && row->latencies.count > 0)
        pen_text(&pen, ROLE_WARNING, "(times of all) ");
    draw_name(&pen, traced_is_system_call(row) ? ROLE_KERNEL : ROLE_STRONG,
              scene_shorten(scene, calls->name));
}

/* Joins neighbours until the bars fit in `lines`, so that the slowest calls are never cut off. */
static size_t merge_bars(struct histogram_bar *bars, size_t count, size_t lines)
{
    size_t each = (count + lines - 1) / lines;
    for (size_t i = 0; i < count; i++) {
        struct histogram_bar *merged = &bars[i / each];
        if (i % each == 0) {
            *merged = bars[i];
        } else {
            merged->high = bars[i].high;
            merged->count += bars[i].count;
        }
    }
    return (count + each - 1) / each;
}

static void draw_histogram(const struct traced_row *row, struct pane pane)
{
    struct histogram_bar bars[HISTOGRAM_OCTAVES];
    size_t count = histogram_bars(&row->latencies, bars);
    if (count == 0 || pane.height <= 0) {
        pane_wrap(pane, 0, ROLE_DIM,
                  row->calls.count ? " Counted, but not timed." : " No calls yet.");
        return;
    }
    count = merge_bars(bars, count, (size_t)pane.height);
    uint64_t most = 1;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, bars[i].count);
    for (size_t i = 0; i < count; i++) {
        struct pen pen = pane_pen(pane, (int)i);
        pen_text(&pen, ROLE_DIM, " <");
        pen_right(&pen, ROLE_TEXT, AMOUNT_WIDTH - 1,
                  units_time(bars[i].high + (bars[i].high < UINT64_MAX)).text);
        pen_right(&pen, ROLE_TEXT, PERCENT_WIDTH, units_scaled(bars[i].count).text);
        pen_blank(&pen, 1);
        pen_bar(&pen, ROLE_USER, pen_room(&pen) - 1, (double)bars[i].count / (double)most);
    }
}

/* The most callers, from the nearest outwards, that a stack has in common with one above it. */
static size_t count_shared_callers(const struct calls_state *state, const struct tree_node *nodes,
                                   size_t index)
{
    size_t most = 0;
    for (size_t i = 0; i < index; i++) {
        size_t shared = 0;
        for (node_id one = state->stacks.items[index].node, other = state->stacks.items[i].node;
             one != 0 && other != 0 && nodes[one].function == nodes[other].function;
             one = nodes[one].parent, other = nodes[other].parent)
            shared++;
        most = MAX(most, shared);
    }
    return most;
}

/* If the first `shared` callers would hide the one that is news, they are left out. */
static void draw_callers(struct scene *scene, struct pen pen, const struct tree_node *nodes,
                         node_id nearest, size_t shared)
{
    node_id news = nearest;
    int width = 0;
    for (size_t i = 0; i < shared && nodes[news].parent != 0; i++, news = nodes[news].parent)
        width += grid_measure(pen.grid, scene_name(scene, nodes[news].function)) + 3;
    bool skips =
        news != nearest &&
        width + grid_measure(pen.grid, scene_name(scene, nodes[news].function)) >= pen_room(&pen);
    node_id first = skips ? news : nearest;
    pen_text(&pen, ROLE_DIM, skips ? " ... < " : " ");
    for (node_id at = first; at != 0 && pen_room(&pen) > 0; at = nodes[at].parent) {
        pen_text(&pen, ROLE_DIM, at == first ? "" : " < ");
        pen_text(&pen, ROLE_TEXT, scene_name(scene, nodes[at].function));
    }
}

static void draw_stacks(const struct calls_state *state, struct scene *scene, struct pane pane)
{
    if (state->stacks.count == 0) {
        pane_wrap(pane, 0, ROLE_DIM, " No stacks yet.");
        return;
    }
    const struct tree_node *nodes = analysis_tree(state->analysis).nodes;
    uint64_t whole = 0;
    VEC_EACH (stack, &state->stacks)
        whole += stack->count;
    for (size_t i = 0; i < state->stacks.count && (int)i < pane.height; i++) {
        const struct calling_stack *stack = &state->stacks.items[i];
        struct pen pen = pane_pen(pane, (int)i);
        pen_right(&pen, ROLE_STRONG, PERCENT_WIDTH, units_share(stack->count, whole).text);
        draw_callers(scene, pen, nodes, stack->node, count_shared_callers(state, nodes, i));
    }
}

static void draw_latency_and_callers(const struct calls_state *state, struct scene *scene,
                                     struct pane pane)
{
    struct pane left = pane;
    left.width =
        MIN(pane.width / 2, pane.width >= WIDE_SCREEN ? 2 * HISTOGRAM_WIDTH : HISTOGRAM_WIDTH);
    pane.x += left.width;
    pane.width -= left.width;
    struct pen titles[] = {pane_pen(pane_take_top(&left, 1), 0),
                           pane_pen(pane_take_top(&pane, 1), 0)};
    for (size_t i = 0; i < COUNT_OF(titles); i++) {
        pen_paint(titles[i], ROLE_HEADING);
        pen_text(&titles[i], ROLE_HEADING, i == 0 ? " Latency histogram" : " Callers");
    }
    left.width--;
    draw_histogram(current_row(state), left);
    draw_stacks(state, scene, pane);
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct calls_state *state = view;
    if (state->list.count == 0) {
        char *text = xasprintf("No calls have been traced. On a live target, %s probes the "
                               "selected function, and %s counts system calls.",
                               scene_key(scene, ACTION_PROBE).text,
                               scene_key(scene, ACTION_SYSTEM_CALLS).text);
        empty_explain(pane, text);
        free(text);
        return;
    }
    struct pen titles = list_heading(&state->list, &pane);
    draw_columns(&titles, ROLE_HEADING,
                 (struct short_text[]){
                     {"Calls"}, {"Per s"}, {"Errors"}, {"Total"}, {"p50"}, {"p99"}, {"Max"}});
    pen_text(&titles, ROLE_HEADING, "Name");
    int rows = pane.height < LEAST_FOR_DETAILS
                   ? pane.height
                   : (int)MIN(state->list.count + 1, (size_t)pane.height / 2);
    struct pane top = pane_take_top(&pane, rows);
    size_t end = list_fit(&state->list, top.height);
    for (size_t row = state->list.top; row < end; row++)
        draw_row(scene, list_pen(&state->list, top, row), &state->rows.items[row]);
    list_highlight(&state->list, top);
    draw_latency_and_callers(state, scene, pane);
}

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct calls_state *state = view;
    if (state->list.count == 0)
        return;
    const struct traced_row *row = current_row(state);
    pen_printf(pen, ROLE_STRONG, "%.40s", scene_shorten(scene, row->calls.name));
    pen_printf(pen, ROLE_TEXT, "  traced for %s", units_time(row->span).text);
    if (row->narrows_count_only)
        pen_text(pen, ROLE_WARNING, "  " TRACED_COUNT_ONLY);
    if (row->calls.flags & CALLS_ARE_LOWER_BOUND)
        pen_text(pen, ROLE_WARNING, "  a lower bound: some calls were missed");
    /* A live function is nearly always in the middle of one call. */
    if (!traced_is_system_call(row) && traced_untimed(row) > (scene_is_live(scene) ? 1 : 0))
        pen_printf(pen, ROLE_TEXT, "  %s not timed: %s", units_count(traced_untimed(row)).text,
                   traced_why_untimed(row));
    if (*row->errors)
        pen_printf(pen, ROLE_WARNING, "  errors: %s", row->errors);
    else if (scene_is_live(scene) && !(row->calls.flags & CALLS_HAVE_STOPPED))
        pen_text(pen, ROLE_DIM, "  tracing slows each call");
}

/* The probe key acts on the selection, so that becomes the function under the cursor. */
static void select_probed_function(const struct calls_state *state, struct scene *scene)
{
    if (state->stacks.count > 0 && !traced_is_system_call(current_row(state)))
        scene_select(scene, state->stacks.items[0].callee);
}

static bool act(void *view, struct scene *scene, enum action action)
{
    struct calls_state *state = view;
    if (action == ACTION_PROBE && state->list.count > 0)
        select_probed_function(state, scene);
    if (!list_act(&state->list, action))
        return false;
    select_row(state, scene);
    select_probed_function(state, scene);
    return true;
}

static void point(void *view, struct scene *scene, struct keystroke mouse)
{
    struct calls_state *state = view;
    if (!list_point(&state->list, mouse))
        return;
    select_row(state, scene);
    select_probed_function(state, scene);
}

static void release(void *view)
{
    struct calls_state *state = view;
    traced_rows_free(&state->rows);
    analysis_free(state->analysis);
    VEC_FREE(&state->stacks);
}

const struct view_type calls_view = {
    .title = "Calls",
    .size = sizeof(struct calls_state),
    .hints = {{ACTION_PROBE, "probe on/off"},
              {ACTION_SYSTEM_CALLS, "system calls on/off"},
              {ACTION_FREEZE, "freeze"},
              {ACTION_SAVE, "save as"}},
    .update = update,
    .draw = draw,
    .describe = describe,
    .act = act,
    .point = point,
    .release = release,
};
