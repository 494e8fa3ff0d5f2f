/* Callers: one function between those that call it and those that it calls. */
#include "profile/query/callers.h"
#include "base/containers/map.h"
#include "profile/query/compare.h"
#include "view/figures.h"
#include "view/tree_path.h"
#include "view/view.h"

#include <math.h>

/* Only a change that one call path makes alone has a known significance. */
struct edge_change {
    function_id function; /* the other one */
    uint32_t flags;
    struct change change;
};

typedef VEC(struct edge_change) edge_change_vec;

/* Starts zeroed, and can be filled again and again. */
struct edge_changes {
    struct cost_change cost; /* of the function itself */
    edge_change_vec callers; /* the largest change first */
    edge_change_vec callees;
};

enum role_in_call {
    AS_CALLER,
    AS_CALLEE,
    AS_ITSELF,
};

struct walk {
    struct compared_tree compared;
    struct map places;    /* (function, role) to a place in its list, from 1 */
    struct map outermost; /* (function, role) to the node that was last counted for it */
    node_id *path;        /* by depth: the nodes above the one that is visited */
};

static void add_change(struct change *sum, const struct change *more)
{
    if (more->before == 0 && more->after == 0)
        return;
    sum->significance = sum->before == 0 && sum->after == 0 ? more->significance : CHANGE_UNKNOWN;
    sum->before += more->before;
    sum->after += more->after;
    sum->before_samples += more->before_samples;
    sum->after_samples += more->after_samples;
}

/* False inside a recursion, whose outermost call already holds the cost of the others. */
static bool is_first_in_stack(struct walk *walk, node_id node, function_id function,
                              enum role_in_call role)
{
    const struct tree_node *nodes = walk->compared.tree.nodes;
    node_id last = map_get(&walk->outermost, function, role);
    if (last != 0 && nodes[last].depth < nodes[node].depth && walk->path[nodes[last].depth] == last)
        return false;
    map_put(&walk->outermost, function, role, node);
    return true;
}

static void count_call(struct walk *walk, edge_change_vec *edges, node_id node,
                       const struct tree_node *other, enum role_in_call role)
{
    if (!is_first_in_stack(walk, node, other->function, role))
        return;
    if (map_get(&walk->places, other->function, role) == 0) {
        VEC_PUSH(edges, (struct edge_change){other->function, other->flags});
        map_put(&walk->places, other->function, role, (uint32_t)edges->count);
    }
    add_change(&edges->items[map_get(&walk->places, other->function, role) - 1].change,
               &walk->compared.changes[node].total);
}

static int compare_edges(const void *first, const void *second)
{
    const struct edge_change *a = first;
    const struct edge_change *b = second;
    int order = COMPARE(fabs(change_amount(&b->change)), fabs(change_amount(&a->change)));
    return order ? order : COMPARE(a->function, b->function);
}

/* Sums the calls to and from `function` in a tree that is not inverted, each once per stack. */
static void find_edge_changes(struct edge_changes *out, struct compared_tree tree,
                              function_id function)
{
    struct walk walk = {tree, .path = xcalloc(tree.tree.count + 1, sizeof(node_id))};
    out->cost = (struct cost_change){0};
    out->callers.count = out->callees.count = 0;
    for (node_id id = 0; (id = tree_next(tree.tree, id, 0, true)) != 0;) {
        const struct tree_node *node = &tree.tree.nodes[id];
        const struct tree_node *parent = &tree.tree.nodes[node->parent];
        walk.path[node->depth] = id;
        if (parent->function == function)
            count_call(&walk, &out->callees, id, node, AS_CALLEE);
        if (node->function != function)
            continue;
        if (node->parent != 0)
            count_call(&walk, &out->callers, id, parent, AS_CALLER);
        if (is_first_in_stack(&walk, id, function, AS_ITSELF))
            add_change(&out->cost.total, &tree.changes[id].total);
        add_change(&out->cost.self, &tree.changes[id].self);
    }
    VEC_SORT(&out->callers, compare_edges);
    VEC_SORT(&out->callees, compare_edges);
    map_free(&walk.places);
    map_free(&walk.outermost);
    free(walk.path);
}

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
    find_edge_changes(changes, comparison_tree(scene->results->comparison, false), callers->centre);
    struct compared_table compared = scene_table(scene);
    for (size_t i = 0; scene->results->query.group == 0 && i < compared.table.count; i++)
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
    if (scene->results->comparison) {
        fill_with_changes(callers, scene);
        return;
    }
    analysis_neighbours(scene->results->analysis, callers->centre, neighbours);
    for (size_t i = neighbours->callers.count; i-- > 0;)
        VEC_PUSH(&callers->rows, (struct entry){SIDE_CALLER, neighbours->callers.items[i]});
    add_centre(callers, scene);
    VEC_EACH (edge, &neighbours->callees)
        VEC_PUSH(&callers->rows, (struct entry){SIDE_CALLEE, *edge});
}

static function_id hottest_function(struct scene *scene)
{
    struct tree tree = analysis_tree(scene->results->analysis);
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
    if (scene->results->comparison) {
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
    if (centre && !scene->results->comparison)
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
    if (scene->results->comparison) {
        draw_change_titles(&titles);
    } else {
        pen_right(&titles, ROLE_HEADING, PERCENT_WIDTH, "Share");
        draw_cost_title(&titles, "Of all", false);
    }
    pen_text(&titles, ROLE_HEADING, "  Callers above, callees below");
    if (scene->results->comparison ? scene->results->totals.inferred : callers->neighbours.inferred)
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
    if (callers->centre != 0 && scene->results->comparison)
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
    VEC_FREE(&callers->changes.callers);
    VEC_FREE(&callers->changes.callees);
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
