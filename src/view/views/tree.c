/* The Tree: call paths as an outline that opens and closes. */
#include "format/report/diff.h"
#include "format/report/report.h"
#include "view/figures.h"
#include "view/view.h"
#include "view/views/tree_cursor.h"

enum {
    OPEN = 1,
    CLOSED = 2,
    NAME_ROOM = 28, /* what indentation leaves for the name under the cursor */
};

struct tree_state {
    struct tree_cursor at;
    struct map folds; /* node key to OPEN or CLOSED */
    bool all_open;    /* the nodes that `folds` does not have */
    VEC(node_id) rows;
    size_t left_out; /* branches that would be rows but for the percent limit */
    uint32_t deepest;
    struct list list;
};

static const struct tree_node *node_of(const struct tree_state *tree, node_id node)
{
    return &tree->at.tree.nodes[node];
}

static bool is_open(const struct tree_state *tree, node_id node)
{
    uint32_t fold = map_get(&tree->folds, node_of(tree, node)->key, 0);
    return node == tree->at.top || (fold ? fold == OPEN : tree->all_open);
}

static void set_fold(struct tree_state *tree, node_id node, uint32_t fold)
{
    map_put(&tree->folds, node_of(tree, node)->key, 0, fold);
}

/* A search can take the cursor below the limit, and the way there stays in sight. */
static bool is_left_out(const struct tree_state *tree, const struct scene *scene, node_id node)
{
    const struct export_request by_total = {.percent_limit = scene->config.start.percent_limit};
    const struct table_row row = {.cost = node_of(tree, node)->cost};
    bool reaches_limit = tree->at.changes ? diff_shows(&by_total, scene->results->comparison,
                                                       &tree->at.changes[node])
                                          : report_shows(&by_total, &scene->results->totals, &row);
    return !reaches_limit && !tree_is_within(tree->at.tree, tree->at.node, node);
}

/* Lists the visible nodes, after opening the way to the cursor. Returns the cursor's row. */
static size_t flatten(struct tree_state *tree, const struct scene *scene)
{
    node_id top = tree->at.top;
    for (node_id node = tree->at.node; node != top;) {
        node = node_of(tree, node)->parent;
        set_fold(tree, node, OPEN);
    }
    size_t cursor = 0;
    node_id node = top;
    tree->rows.count = tree->left_out = 0;
    tree->deepest = 0;
    do {
        if (node == tree->at.node)
            cursor = tree->rows.count;
        VEC_PUSH(&tree->rows, node);
        tree->deepest = MAX(tree->deepest, node_of(tree, node)->depth);
        node = tree_next(tree->at.tree, node, top, is_open(tree, node));
        for (; node != top && is_left_out(tree, scene, node); tree->left_out++)
            node = tree_next(tree->at.tree, node, top, false);
    } while (node != top);
    return cursor;
}

static void rebuild(struct tree_state *tree, const struct scene *scene)
{
    size_t cursor = flatten(tree, scene);
    list_replace(&tree->list, tree->rows.count, cursor);
}

static void rebuild_and_jump(struct tree_state *tree, const struct scene *scene)
{
    size_t cursor = flatten(tree, scene);
    tree->list.count = tree->rows.count;
    list_jump(&tree->list, cursor);
}

static void update(void *view, struct scene *scene)
{
    struct tree_state *tree = view;
    tree_cursor_update(&tree->at, scene);
    rebuild(tree, scene);
}

static void arrive(void *view, struct scene *scene)
{
    struct tree_state *tree = view;
    tree_cursor_arrive(&tree->at, scene);
    set_fold(tree, tree->at.node, OPEN);
    rebuild_and_jump(tree, scene);
}

static void draw_titles(const struct tree_state *tree, const struct scene *scene, struct pen *pen)
{
    if (tree->at.changes) {
        draw_change_titles(pen);
    } else {
        draw_cost_title(pen, figure_children_title(pen->grid), false);
        pen_right(pen, ROLE_HEADING, PERCENT_WIDTH, scene->settings->inverted ? "" : "Self");
    }
    pen_take(pen, 2);
    pen_text(pen, ROLE_HEADING,
             scene->settings->inverted ? "Inverted: functions above their callers" : "Call tree");
}

static void draw_costs(const struct tree_state *tree, struct scene *scene, struct pen *pen,
                       node_id id)
{
    const struct tree_node *node = node_of(tree, id);
    if (tree->at.changes) {
        draw_change(pen, scene, &tree->at.changes[id].total);
    } else {
        bool has_self = node->cost.self > 0 && !scene->settings->inverted;
        draw_cost(pen, scene, node->cost.total, true);
        pen_right(pen, ROLE_TEXT, PERCENT_WIDTH,
                  has_self ? scene_percent(scene, node->cost.self).text : "");
    }
    pen_text(pen, ROLE_MATCH, scene_matches(scene, node->function) ? " /" : "  ");
}

/* Deep trees indent by one column, and slide left so that the cursor's name stays in sight. */
static void draw_indent(const struct tree_state *tree, struct pen *pen, uint32_t depth)
{
    int top = (int)node_of(tree, tree->at.top)->depth;
    int room = MAX(pen_room(pen) - NAME_ROOM, 2);
    int step = 2 * ((int)tree->deepest - top) <= room ? 2 : 1;
    int stride = MAX(room / 2, 1);
    int excess = ((int)node_of(tree, tree->at.node)->depth - top) * step - room;
    int slide = excess > 0 ? (excess + stride - 1) / stride * stride : 0;
    int indent = ((int)depth - top) * step - slide;
    if (indent < 0)
        pen_symbol(pen, ROLE_DIM, 1, '<', "‹");
    pen_blank(pen, MIN(indent, pen_room(pen) - NAME_ROOM / 2));
}

static void draw_row(const struct tree_state *tree, struct scene *scene, struct pen pen, node_id id)
{
    const struct tree_node *node = node_of(tree, id);
    draw_costs(tree, scene, &pen, id);
    draw_indent(tree, &pen, node->depth);
    pen_text(&pen, ROLE_DIM, !node->first_child ? "  " : is_open(tree, id) ? "- " : "+ ");
    draw_function(&pen, scene, node->function, node->flags);
    if ((node->flags & (FRAME_KERNEL | FRAME_INLINED | FRAME_JIT)) && pen_room(&pen) > 4) {
        pen_blank(&pen, 1);
        draw_kind(&pen, node->flags);
    }
    if (node->function && pen.grid->width >= WIDE_SCREEN) {
        const char *module = profile_function(scene->profile, node->function)->module;
        if (grid_measure(pen.grid, module) + 2 <= pen_room(&pen))
            pen_right(&pen, ROLE_DIM, pen_room(&pen), module);
    }
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct tree_state *tree = view;
    struct pen titles = list_heading(&tree->list, &pane);
    draw_titles(tree, scene, &titles);
    size_t end = list_fit(&tree->list, pane.height);
    for (size_t row = tree->list.top; row < end; row++)
        draw_row(tree, scene, list_pen(&tree->list, pane, row), tree->rows.items[row]);
    list_highlight(&tree->list, pane);
    draw_left_out(pane_pen(pane, (int)(end - tree->list.top)), scene, tree->left_out);
}

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    tree_cursor_describe(&((struct tree_state *)view)->at, scene, pen);
}

static void follow_list(struct tree_state *tree, struct scene *scene)
{
    tree_cursor_move(&tree->at, scene, tree->rows.items[tree->list.cursor]);
}

static void fold(struct tree_state *tree, const struct scene *scene, uint32_t state)
{
    set_fold(tree, tree->at.node, state);
    rebuild(tree, scene);
}

static void fold_all(struct tree_state *tree, struct scene *scene, bool open)
{
    map_clear(&tree->folds);
    tree->all_open = open;
    node_id node = tree->at.node;
    while (!open && node != tree->at.top && node_of(tree, node)->parent != tree->at.top)
        node = node_of(tree, node)->parent;
    tree_cursor_move(&tree->at, scene, node);
    rebuild_and_jump(tree, scene);
}

static void move_to_parent(struct tree_state *tree, struct scene *scene)
{
    node_id parent = node_of(tree, tree->at.node)->parent;
    size_t row = tree->list.cursor;
    while (row > 0 && tree->rows.items[row] != parent)
        row--;
    list_jump(&tree->list, row);
    follow_list(tree, scene);
}

static bool act(void *view, struct scene *scene, enum action action)
{
    struct tree_state *tree = view;
    bool has_children = node_of(tree, tree->at.node)->first_child != 0;
    bool open = has_children && is_open(tree, tree->at.node);
    if (action == ACTION_RIGHT && open)
        action = ACTION_DOWN;
    if (action == ACTION_EXPAND || action == ACTION_RIGHT)
        fold(tree, scene, OPEN);
    else if ((action == ACTION_COLLAPSE || action == ACTION_LEFT) && open)
        fold(tree, scene, CLOSED);
    else if (action == ACTION_COLLAPSE || action == ACTION_LEFT)
        move_to_parent(tree, scene);
    else if (action == ACTION_EXPAND_ALL || action == ACTION_COLLAPSE_ALL)
        fold_all(tree, scene, action == ACTION_EXPAND_ALL);
    else if (list_act(&tree->list, action))
        follow_list(tree, scene);
    else if (tree_cursor_act(&tree->at, scene, action))
        rebuild_and_jump(tree, scene);
    else
        return false;
    return true;
}

/* A click on the row that is already selected opens or closes it. */
static void point(void *view, struct scene *scene, struct keystroke mouse)
{
    struct tree_state *tree = view;
    size_t before = tree->list.cursor;
    if (!list_point(&tree->list, mouse))
        return;
    follow_list(tree, scene);
    if (tree->list.cursor == before)
        fold(tree, scene, is_open(tree, tree->at.node) ? CLOSED : OPEN);
}

static void release(void *view)
{
    struct tree_state *tree = view;
    tree_path_free(&tree->at.path);
    map_free(&tree->folds);
    VEC_FREE(&tree->rows);
}

const struct view_type tree_view = {
    .title = "Tree",
    .size = sizeof(struct tree_state),
    .needs_samples = true,
    .lists_functions = true,
    .shows_tree = true,
    .shows_changes = true,
    .hints = {{ACTION_EXPAND, "expand"},
              {ACTION_HOTTEST, "hottest"},
              {ACTION_INVERT, "invert"},
              {ACTION_SEARCH, "search"},
              {ACTION_ENTER, "zoom"},
              {ACTION_EXPAND_ALL, "expand all"},
              {ACTION_COLLAPSE_ALL, "collapse all"},
              {ACTION_MODE, "waits"}},
    .update = update,
    .arrive = arrive,
    .draw = draw,
    .describe = describe,
    .act = act,
    .point = point,
    .release = release,
};
