/* Calls: exact counts and latencies of probed functions and system calls. */
#include "base/clock.h"
#include "base/text.h"
#include "profile/weight.h"
#include "view/empty.h"
#include "view/figures.h"
#include "view/traced.h"
#include "view/view.h"

enum {
    COUNT_WIDTH = 13,
    TIME_WIDTH = 8,
    MOST_STACKS = 32,
    HISTOGRAM_WIDTH = 32,
    LEAST_FOR_DETAILS = 8, /* lines */
};

struct calls_state {
    struct traced_rows traced;
    struct list list;
    size_t index; /* of the row under the cursor */
    struct analysis *stacks;
    struct tree tree;
    node_id heaviest[MOST_STACKS]; /* the stacks that make the calls, by falling count */
    size_t stack_count;
    uint64_t stack_weight;
};

static struct traced_row *current_row(const struct calls_state *state)
{
    return &state->traced.rows.items[state->list.cursor];
}

static void rank_stack(struct calls_state *state, node_id node)
{
    const struct tree_node *nodes = state->tree.nodes;
    size_t place = MIN(state->stack_count, MOST_STACKS - 1);
    state->stack_weight += nodes[node].cost.self;
    if (state->stack_count == MOST_STACKS &&
        nodes[state->heaviest[place]].cost.self >= nodes[node].cost.self)
        return;
    state->stack_count = place + 1;
    for (; place > 0 && nodes[state->heaviest[place - 1]].cost.self < nodes[node].cost.self;
         place--)
        state->heaviest[place] = state->heaviest[place - 1];
    state->heaviest[place] = node;
}

/* All system calls share one event, in which the leaf tells them apart. */
static void find_stacks(struct calls_state *state, struct scene *scene)
{
    const struct calls_record *calls = &current_row(state)->calls;
    state->stack_count = 0;
    state->stack_weight = 0;
    if (calls->callers == 0)
        return;
    if (!state->stacks)
        state->stacks = analysis_new(scene->profile);
    struct query query = {.event = profile_event(scene->profile, calls->callers)->name,
                          .range.to = scene->frozen ? scene->frozen_at : 0,
                          .hide_inlined = scene->query.hide_inlined};
    analysis_update(state->stacks, &query);
    state->tree = analysis_tree(state->stacks);
    for (node_id id = 1; id < state->tree.count; id++) {
        const struct tree_node *node = &state->tree.nodes[id];
        if (node->cost.self > 0 &&
            (!(calls->flags & CALLS_ARE_SYSTEM_CALLS) ||
             text_equal(profile_function(scene->profile, node->function)->name, calls->name)))
            rank_stack(state, id);
    }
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
    size_t known = state->traced.rows.count;
    traced_rows_read(&state->traced, scene->profile);
    size_t cursor = 0;
    VEC_EACH (row, &state->traced.rows) {
        bool is_new_probe = row->index >= known && !(row->calls.flags & CALLS_ARE_SYSTEM_CALLS);
        if (is_new_probe || (row->index == state->index && known > 0))
            cursor = (size_t)(row - state->traced.rows.items);
        if (is_new_probe)
            break;
    }
    list_replace(&state->list, state->traced.rows.count, cursor);
    select_row(state, scene);
}

/* The name comes last and takes the room that is left. */
static void draw_columns(struct pen *pen, enum role role, const struct short_text columns[static 7])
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
    struct short_text columns[7] = {
        [1] = units_scaled(weight_share(calls->count, SECOND, row->span)),
    };
    snprintf(columns[0].text, sizeof columns[0].text, "%s%.30s",
             calls->flags & CALLS_ARE_LOWER_BOUND ? ">=" : "", units_count(calls->count).text);
    if (calls->flags & CALLS_ARE_SYSTEM_CALLS)
        columns[2] = units_scaled(row->failures);
    if (row->latencies.count > 0) {
        columns[3] = units_time(calls->total);
        columns[4] = units_time(histogram_percentile(&row->latencies, 50, calls->longest));
        columns[5] = units_time(histogram_percentile(&row->latencies, 99, calls->longest));
        columns[6] = units_time(calls->longest);
    }
    draw_columns(&pen, ROLE_TEXT, columns);
    if ((calls->flags & CALLS_HAVE_STOPPED) && scene_is_live(scene))
        pen_text(&pen, ROLE_DIM, "(off) ");
    draw_name(&pen, calls->flags & CALLS_ARE_SYSTEM_CALLS ? ROLE_KERNEL : ROLE_STRONG,
              scene_shorten(scene, calls->name));
}

static void draw_stacks(const struct calls_state *state, struct scene *scene, struct pane pane)
{
    const struct tree_node *nodes = state->tree.nodes;
    if (state->stack_count == 0)
        pane_wrap(pane, 0, ROLE_DIM, " No stacks yet.");
    for (size_t i = 0; i < state->stack_count && (int)i < pane.height; i++) {
        const struct tree_node *leaf = &nodes[state->heaviest[i]];
        struct pen pen = pane_pen(pane, (int)i);
        pen_right(&pen, ROLE_STRONG, PERCENT_WIDTH,
                  figure_percent(leaf->cost.self, state->stack_weight).text);
        for (node_id at = leaf->parent; at != 0 && pen_room(&pen) > 0; at = nodes[at].parent) {
            pen_text(&pen, ROLE_DIM, at == leaf->parent ? " " : " < ");
            pen_text(&pen, ROLE_TEXT, scene_name(scene, nodes[at].function));
        }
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
    traced_draw_histogram(current_row(state), left);
    draw_stacks(state, scene, pane);
}

/* A window alone does not count, until it starts to leave calls out. */
static bool is_narrowed(const struct scene *scene, const struct calls_state *state)
{
    struct time_range range = scene->totals.range;
    return scene->query.filter_count > 0 || steps_latest(&scene->steps, STEP_RANGE) ||
           scene->comparison ||
           (scene->query.window > 0 && range.from > 0 &&
            current_row(state)->span > scene->query.window);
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
    struct pen note =
        pane_pen(pane_take_top(&pane, is_narrowed(scene, state) && pane.height > 2), 0);
    pen_text(&note, ROLE_WARNING,
             "Calls are counted over all the time traced: ranges and filters do not apply.");
    struct pen titles = list_heading(&state->list, &pane);
    pen_paint(titles, ROLE_HEADING);
    pen_take(&titles, 1);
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
        draw_row(scene, list_pen(&state->list, top, row), &state->traced.rows.items[row]);
    list_highlight(&state->list, top);
    draw_latency_and_callers(state, scene, pane);
}

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct calls_state *state = view;
    if (state->list.count == 0)
        return;
    struct traced_row *row = current_row(state);
    pen_printf(pen, ROLE_STRONG, "%.40s", scene_shorten(scene, row->calls.name));
    pen_printf(pen, ROLE_TEXT, "  traced for %s", units_time(row->span).text);
    if (row->calls.flags & CALLS_ARE_LOWER_BOUND)
        pen_text(pen, ROLE_WARNING, "  a lower bound: some calls were missed");
    if (row->errors.size > 0)
        pen_printf(pen, ROLE_WARNING, "  errors: %s", buffer_text(&row->errors));
    else if (scene_is_live(scene) && !(row->calls.flags & CALLS_HAVE_STOPPED))
        pen_text(pen, ROLE_DIM, "  tracing slows each call");
}

/* The probe key acts on the selection, so that becomes the function under the cursor. */
static void select_probed_function(const struct calls_state *state, struct scene *scene)
{
    if (state->stack_count > 0 && !(current_row(state)->calls.flags & CALLS_ARE_SYSTEM_CALLS))
        scene_select(scene, state->tree.nodes[state->heaviest[0]].function);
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
    traced_rows_free(&state->traced);
    analysis_free(state->stacks);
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
