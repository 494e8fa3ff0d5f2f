/* Callers: one function between those that call it and those that it calls. */
#include "profile/query/callers.h"
#include "view/view.h"
#include "view/views/edge_changes.h"
#include "view/widgets/figures.h"

enum side {
    SIDE_CALLER,
    SIDE_CENTRE,
    SIDE_CALLEE,
};

struct entry {
    enum side side;
    struct call_edge edge;
    struct change change; /* in a comparison, in place of the edge's weight */
};

struct callers {
    function_id centre;
    size_t centre_row;
    struct neighbours neighbours;
    struct edge_changes changes;
    VEC(struct entry) rows; /* the heaviest of either side lies next to the centre */
    VEC(function_id) trail; /* earlier centres, for Esc */
    struct list list;
};

static void select_row(struct callers *callers, struct scene *scene)
{
    scene_select(scene, callers->rows.items[callers->list.cursor].edge.function);
}

static void add_centre(struct callers *callers, const struct scene *scene)
{
    struct call_edge edge = {callers->centre,
                             profile_function(scene->profile, callers->centre)->flags,
                             callers->neighbours.cost.total};
    callers->centre_row = callers->rows.count;
    VEC_PUSH(&callers->rows, (struct entry){SIDE_CENTRE, edge, callers->changes.cost.total});
}

static struct entry changed_entry(enum side side, const struct edge_change *edge)
{
    return (struct entry){side, {edge->function, edge->flags}, edge->change};
}

/* A function's own change is the Table's, which knows its significance over all call paths. */
static void fill_with_changes(struct callers *callers, struct scene *scene)
{
    struct edge_changes *changes = &callers->changes;
    edge_changes_find(changes, comparison_tree(scene->comparison, false), callers->centre);
    struct compared_table compared = scene_table(scene);
    for (size_t i = 0; scene->query.group == 0 && i < compared.table.count; i++)
        if (compared.table.rows[i].function == callers->centre)
            changes->cost = compared.changes[i];
    for (size_t i = changes->callers.count; i-- > 0;)
        VEC_PUSH(&callers->rows, changed_entry(SIDE_CALLER, &changes->callers.items[i]));
    add_centre(callers, scene);
    VEC_EACH (edge, &changes->callees)
        VEC_PUSH(&callers->rows, changed_entry(SIDE_CALLEE, edge));
}

static void fill_rows(struct callers *callers, struct scene *scene)
{
    struct neighbours *neighbours = &callers->neighbours;
    callers->rows.count = 0;
    if (scene->comparison) {
        fill_with_changes(callers, scene);
        return;
    }
    analysis_neighbours(scene->analysis, callers->centre, neighbours);
    for (size_t i = neighbours->callers.count; i-- > 0;)
        VEC_PUSH(&callers->rows, (struct entry){SIDE_CALLER, neighbours->callers.items[i]});
    add_centre(callers, scene);
    VEC_EACH (edge, &neighbours->callees)
        VEC_PUSH(&callers->rows, (struct entry){SIDE_CALLEE, *edge});
}

static function_id hottest_function(struct scene *scene)
{
    struct tree tree = analysis_tree(scene->analysis);
    return tree.nodes[tree_hottest(tree, 0)].function;
}

static void update(void *view, struct scene *scene)
{
    struct callers *callers = view;
    if (callers->centre == 0)
        callers->centre = hottest_function(scene);
    if (callers->centre == 0)
        return;
    struct entry was = {SIDE_CENTRE};
    if (callers->rows.count > 0)
        was = callers->rows.items[callers->list.cursor];
    fill_rows(callers, scene);
    size_t cursor = callers->centre_row;
    VEC_EACH (row, &callers->rows)
        if (row->side == was.side && row->edge.function == was.edge.function)
            cursor = (size_t)(row - callers->rows.items);
    list_replace(&callers->list, callers->rows.count, cursor);
    select_row(callers, scene);
}

static void centre_on(struct callers *callers, struct scene *scene, function_id function)
{
    callers->centre = function;
    fill_rows(callers, scene);
    callers->list = (struct list){.count = callers->rows.count, .cursor = callers->centre_row};
    select_row(callers, scene);
}

static void arrive(void *view, struct scene *scene)
{
    struct callers *callers = view;
    callers->trail.count = 0;
    if (scene->selection.function && !scene->selection.thread_name)
        centre_on(callers, scene, scene->selection.function);
}

static void draw_row(const struct callers *callers, struct scene *scene, struct pen pen,
                     const struct entry *row)
{
    static const char *const sides[] = {"caller  ", "", "callee  "};
    const struct cost *cost = &callers->neighbours.cost;
    bool centre = row->side == SIDE_CENTRE;
    if (scene->comparison) {
        draw_change(&pen, scene, &row->change);
    } else {
        pen_right(&pen, ROLE_STRONG, PERCENT_WIDTH,
                  centre ? "" : units_share(row->edge.weight, cost->total).text);
        draw_cost(&pen, scene, row->edge.weight, true);
    }
    pen_text(&pen, ROLE_MATCH, scene_matches(scene, row->edge.function) ? " /" : "  ");
    pen_text(&pen, ROLE_DIM, sides[row->side]);
    pen_symbol(&pen, ROLE_KEY, centre ? 6 : 0, '=', "━");
    pen_blank(&pen, centre ? 2 : 0);
    draw_kind(&pen, row->edge.flags);
    draw_function(&pen, scene, row->edge.function, row->edge.flags);
    if (centre && !scene->comparison)
        pen_printf(&pen, ROLE_DIM, "  (%s self)", units_share(cost->self, cost->total).text);
    if (row->edge.calls > 0)
        pen_printf(&pen, ROLE_DIM, "  %s call%s", units_count(row->edge.calls).text,
                   row->edge.calls == 1 ? "" : "s");
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct callers *callers = view;
    struct list *list = &callers->list;
    struct pen titles = list_heading(list, &pane);
    pen_paint(titles, ROLE_HEADING);
    pen_take(&titles, 1);
    if (scene->comparison) {
        draw_change_titles(&titles);
    } else {
        pen_right(&titles, ROLE_HEADING, PERCENT_WIDTH, "Share");
        draw_cost_title(&titles, "Of all", false);
    }
    pen_text(&titles, ROLE_HEADING, "  Callers above, callees below");
    if (scene->comparison ? scene->totals.inferred : callers->neighbours.inferred)
        pen_text(&titles, ROLE_HEADING, " (inferred)");
    if (list->height == 0) /* newly centred */
        list->top = list->cursor - MIN(list->cursor, (size_t)pane.height / 2);
    size_t end = list_fit(list, pane.height);
    for (size_t row = list->top; row < end; row++)
        draw_row(callers, scene, list_pen(list, pane, row), &callers->rows.items[row]);
    list_highlight(list, pane);
}

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct callers *callers = view;
    if (callers->centre != 0 && scene->comparison)
        draw_details(pen, scene, callers->centre, &callers->neighbours.cost, &callers->changes.cost,
                     "");
    else if (callers->centre != 0 && callers->neighbours.cost.total == 0)
        pen_text(pen, ROLE_WARNING, "this function has no samples in what is shown");
    else if (callers->centre != 0)
        draw_details(pen, scene, callers->centre, &callers->neighbours.cost, NULL, "");
}

static void walk_to(struct callers *callers, struct scene *scene, size_t row)
{
    if (row >= callers->rows.count || callers->rows.items[row].edge.function == callers->centre)
        return;
    VEC_PUSH(&callers->trail, callers->centre);
    centre_on(callers, scene, callers->rows.items[row].edge.function);
}

/* Walks to the row under the cursor if it is on that side, or else to that side's heaviest. */
static void walk_sideways(struct callers *callers, struct scene *scene, enum side side)
{
    size_t row = callers->list.cursor;
    size_t step = side == SIDE_CALLER ? SIZE_MAX : 1;
    if (callers->rows.items[row].side != side)
        row = callers->centre_row + step;
    if (row < callers->rows.count && callers->rows.items[row].edge.function == callers->centre)
        row += step; /* past a call to itself */
    walk_to(callers, scene, row);
}

static function_id function_of_row(const void *view, size_t row)
{
    return ((const struct callers *)view)->rows.items[row].edge.function;
}

static bool act(void *view, struct scene *scene, enum action action)
{
    struct callers *callers = view;
    if (callers->rows.count == 0)
        return false;
    if (action == ACTION_ENTER)
        walk_to(callers, scene, callers->list.cursor);
    else if (action == ACTION_LEFT || action == ACTION_RIGHT)
        walk_sideways(callers, scene, action == ACTION_LEFT ? SIDE_CALLER : SIDE_CALLEE);
    else if (action == ACTION_BACK && callers->trail.count > 0)
        centre_on(callers, scene, callers->trail.items[--callers->trail.count]);
    else if (!list_act(&callers->list, action) &&
             !scene_find_match(scene, &callers->list, action, function_of_row, callers))
        return false;
    select_row(callers, scene);
    return true;
}

/* A click on the row that is already selected walks to it. */
static void point(void *view, struct scene *scene, struct keystroke mouse)
{
    struct callers *callers = view;
    size_t before = callers->list.cursor;
    if (!list_point(&callers->list, mouse))
        return;
    if (callers->list.cursor == before)
        walk_to(callers, scene, before);
    select_row(callers, scene);
}

static void release(void *view)
{
    struct callers *callers = view;
    neighbours_free(&callers->neighbours);
    edge_changes_free(&callers->changes);
    VEC_FREE(&callers->rows);
    VEC_FREE(&callers->trail);
}

const struct view_type callers_view = {
    .title = "Callers",
    .size = sizeof(struct callers),
    .needs_samples = true,
    .lists_functions = true,
    .shows_changes = true,
    .hints = {{ACTION_ENTER, "walk"},
              {ACTION_LEFT, "caller"},
              {ACTION_RIGHT, "callee"},
              {ACTION_ANNOTATE, "annotate"},
              {ACTION_SEARCH, "search"},
              {ACTION_FOCUS, "focus"}},
    .update = update,
    .arrive = arrive,
    .draw = draw,
    .describe = describe,
    .act = act,
    .point = point,
    .release = release,
};
