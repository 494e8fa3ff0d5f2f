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

struct row {
    struct fold fold;
    uint32_t level; /* 0 for the top */
};

struct tree_state {
    struct tree_cursor at;
    struct map states; /* node key to OPEN or CLOSED */
    bool all_open;     /* the nodes that `states` does not have */
    VEC(struct row) rows;
    size_t left_out; /* branches that would be rows but for the percent limit */
    uint32_t deepest;
    struct list list;
};

static const struct tree_node *node_of(const struct tree_state *tree, node_id node)
{
    return &tree->at.folding.tree.nodes[node];
}

static bool is_open(const struct tree_state *tree, node_id node)
{
    uint32_t state = map_get(&tree->states, node_of(tree, node)->key, 0);
    return node == tree->at.folding.top || (state ? state == OPEN : tree->all_open);
}

static void set_state(struct tree_state *tree, node_id node, uint32_t state)
{
    map_put(&tree->states, node_of(tree, node)->key, 0, state);
}

/* A search can take the cursor below the limit, and the way there stays in sight. */
static bool is_left_out(const struct tree_state *tree, const struct scene *scene, node_id node)
{
    const struct export_request by_total = {.percent_limit = scene->config.start.percent_limit};
    const struct table_row row = {.cost = node_of(tree, node)->cost};
    bool reaches_limit =
        tree->at.folding.changes
            ? diff_shows(&by_total, scene->results->comparison, &tree->at.folding.changes[node])
            : report_shows(&by_total, &scene->results->totals, &row);
    return !reaches_limit && !tree_is_within(tree->at.folding.tree, tree->at.node, node);
}

/* Lists the visible nodes, after opening the way to the cursor. Returns the cursor's row. */
static size_t flatten(struct tree_state *tree, const struct scene *scene)
{
    node_id top = tree->at.folding.top;
    for (node_id node = tree->at.node; node != top;) {
        node = node_of(tree, node)->parent;
        set_state(tree, node, OPEN);
    }
    size_t cursor = 0;
    tree->rows.count = tree->left_out = 0;
    tree->deepest = 0;
    weighed_nodes children = {0};
    VEC(struct row) waiting = {0};
    VEC_PUSH(&waiting, (struct row){fold_at(&tree->at.folding, top)});
    while (waiting.count > 0) {
        struct row row = waiting.items[--waiting.count];
        if (fold_holds(&tree->at.folding, row.fold, tree->at.node))
            cursor = tree->rows.count;
        VEC_PUSH(&tree->rows, row);
        tree->deepest = MAX(tree->deepest, row.level);
        if (!is_open(tree, row.fold.head))
            continue;
        fold_children(&tree->at.folding, row.fold, 0, &children);
        while (children.count > 0) {
            node_id child = children.items[--children.count].node;
            if (is_left_out(tree, scene, child))
                tree->left_out++;
            else
                VEC_PUSH(&waiting, (struct row){fold_at(&tree->at.folding, child), row.level + 1});
        }
    }
    VEC_FREE(&waiting);
    VEC_FREE(&children);
    return cursor;
}

static const struct row *cursor_row(const struct tree_state *tree)
{
    return &tree->rows.items[tree->list.cursor];
}

static bool has_children(const struct tree_state *tree, struct fold fold)
{
    return node_of(tree, fold.tail)->first_child != 0 ||
           fold_self(&tree->at.folding, fold) < node_of(tree, fold.head)->cost.total;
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
    set_state(tree, tree->at.node, OPEN);
    rebuild_and_jump(tree, scene);
}

static void draw_titles(const struct tree_state *tree, const struct scene *scene, struct pen *pen)
{
    if (tree->at.folding.changes) {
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
                       struct fold fold)
{
    node_id id = fold.head;
    const struct tree_node *node = node_of(tree, id);
    if (tree->at.folding.changes) {
        draw_change(pen, scene, &tree->at.folding.changes[id].total);
    } else {
        uint64_t self = fold_self(&tree->at.folding, fold);
        bool has_self = self > 0 && !scene->settings->inverted;
        draw_cost(pen, scene, node->cost.total, true);
        pen_right(pen, ROLE_TEXT, PERCENT_WIDTH, has_self ? scene_percent(scene, self).text : "");
    }
}

/* Deep trees indent by one column, and slide left so that the cursor's name stays in sight. */
static void draw_indent(const struct tree_state *tree, struct pen *pen, uint32_t level)
{
    int room = MAX(pen_room(pen) - NAME_ROOM, 2);
    int step = 2 * (int)tree->deepest <= room ? 2 : 1;
    int stride = MAX(room / 2, 1);
    int excess = (int)cursor_row(tree)->level * step - room;
    int slide = excess > 0 ? (excess + stride - 1) / stride * stride : 0;
    int indent = (int)level * step - slide;
    if (indent < 0)
        pen_symbol(pen, ROLE_DIM, 1, '<', "‹");
    pen_blank(pen, MIN(indent, pen_room(pen) - NAME_ROOM / 2));
}

static void draw_row(const struct tree_state *tree, struct scene *scene, struct pen pen,
                     struct row row)
{
    node_id face = tree_cursor_face(&tree->at, scene, row.fold);
    const struct tree_node *node = node_of(tree, face);
    enum role role = figure_function_role(scene, node->function, node->flags);
    struct brief_name brief;
    draw_costs(tree, scene, &pen, row.fold);
    pen_text(&pen, ROLE_MATCH, scene_matches(scene, node->function) ? " /" : "  ");
    draw_indent(tree, &pen, row.level);
    pen_text(&pen, ROLE_DIM,
             !has_children(tree, row.fold)  ? "  "
             : is_open(tree, row.fold.head) ? "- "
                                            : "+ ");
    if (row.fold.count > 1)
        tree_cursor_draw_fold(&tree->at, scene, &pen, row.fold, role);
    else
        draw_name(&pen, role, tree_cursor_name(&tree->at, scene, face, pen_room(&pen), &brief));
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
    const struct tree_state *tree = view;
    tree_cursor_describe(&tree->at, scene, pen, cursor_row(tree)->fold);
}

static void follow_list(struct tree_state *tree, struct scene *scene)
{
    tree_cursor_move(&tree->at, scene, cursor_row(tree)->fold.head);
}

static void set_row(struct tree_state *tree, struct scene *scene, uint32_t state)
{
    follow_list(tree, scene);
    set_state(tree, tree->at.node, state);
    rebuild(tree, scene);
}

static void set_all(struct tree_state *tree, struct scene *scene, bool open)
{
    map_clear(&tree->states);
    if (!open)
        map_clear(&tree->at.folding.unfolded);
    tree->all_open = open;
    node_id node = tree->at.node;
    while (!open && node != tree->at.folding.top &&
           node_of(tree, node)->parent != tree->at.folding.top)
        node = node_of(tree, node)->parent;
    tree_cursor_move(&tree->at, scene, node);
    rebuild_and_jump(tree, scene);
}

static void move_to_parent(struct tree_state *tree, struct scene *scene)
{
    size_t row = tree->list.cursor;
    while (row > 0 && tree->rows.items[row].level >= cursor_row(tree)->level)
        row--;
    list_jump(&tree->list, row);
    follow_list(tree, scene);
}

static void open_every_frame(struct tree_state *tree, struct fold fold)
{
    node_id node = fold.tail;
    for (uint32_t i = 0; i < fold.count; i++, node = node_of(tree, node)->parent)
        set_state(tree, node, OPEN);
}

/* Acts on what is open, closed or folded. */
static bool reshape(struct tree_state *tree, struct scene *scene, enum action action)
{
    struct fold fold = cursor_row(tree)->fold;
    bool open = has_children(tree, fold) && is_open(tree, fold.head);
    if (tree_cursor_unfold(&tree->at, fold, action)) {
        open_every_frame(tree, fold);
        rebuild(tree, scene);
        return true;
    }
    if (action == ACTION_EXPAND || (action == ACTION_RIGHT && !open))
        set_row(tree, scene, OPEN);
    else if ((action == ACTION_COLLAPSE || action == ACTION_LEFT) && open)
        set_row(tree, scene, CLOSED);
    else if (action == ACTION_COLLAPSE || action == ACTION_LEFT)
        move_to_parent(tree, scene);
    else if (action == ACTION_EXPAND_ALL || action == ACTION_COLLAPSE_ALL)
        set_all(tree, scene, action == ACTION_EXPAND_ALL);
    else
        return false;
    return true;
}

static bool act(void *view, struct scene *scene, enum action action)
{
    struct tree_state *tree = view;
    if (reshape(tree, scene, action))
        return true;
    if (list_act(&tree->list, action == ACTION_RIGHT ? ACTION_DOWN : action)) {
        follow_list(tree, scene);
        return true;
    }
    if (!tree_cursor_act(&tree->at, scene, action))
        return false;
    if (action == ACTION_HOTTEST) /* to show how the cost splits */
        set_state(tree, tree->at.node, OPEN);
    rebuild_and_jump(tree, scene);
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
        set_row(tree, scene, is_open(tree, tree->at.node) ? CLOSED : OPEN);
}

static void release(void *view)
{
    struct tree_state *tree = view;
    tree_cursor_free(&tree->at);
    map_free(&tree->states);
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
