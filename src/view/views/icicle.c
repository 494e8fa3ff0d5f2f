/* The Icicle: a flame graph with its root at the top. */
#include "base/text.h"
#include "view/figures.h"
#include "view/view.h"
#include "view/views/boxes.h"
#include "view/views/tree_cursor.h"

#include <string.h>

enum {
    FIRST_WIDTH = 80, /* until it has been drawn */
    SLIVER = 10,      /* times narrower than the whole */
    FIRST_LOOK = 4,   /* rows, in which the user's code should begin */
    LEAST_LABEL = 3,  /* columns; fewer letters say nothing */
    LEAST_FOLD_LABEL = 12,
    LEVELS_AHEAD = 3, /* kept in sight below the cursor */
};

struct icicle {
    struct tree_cursor at;
    struct boxes boxes;
    size_t first_level; /* at the top of the pane */
    int height;
    bool cursor_is_below; /* out of sight, as it may be until it is first moved */
};

static void lay_out(struct icicle *icicle, const struct scene *scene)
{
    boxes_lay_out(&icicle->boxes, scene->profile, &icicle->at.folding,
                  icicle->boxes.width ? icicle->boxes.width : FIRST_WIDTH);
}

static void update(void *view, struct scene *scene)
{
    struct icicle *icicle = view;
    tree_cursor_update(&icicle->at, scene);
    lay_out(icicle, scene);
}

static void arrive(void *view, struct scene *scene)
{
    struct icicle *icicle = view;
    tree_cursor_arrive(&icicle->at, scene);
    lay_out(icicle, scene);
}

static const struct box *cursor_box(const struct icicle *icicle)
{
    return boxes_find(&icicle->boxes, icicle->at.folding.tree, icicle->at.node);
}

static enum role kind_role(struct scene *scene, const struct tree_node *node)
{
    if (node->function == 0)
        return ROLE_BOX_PLAIN;
    const char *name = profile_function(scene->profile, node->function)->name;
    uint64_t shade = hash_bytes(name, strlen(name));
    if (node->flags & FRAME_KERNEL)
        return shade % 2 ? ROLE_BOX_KERNEL : ROLE_BOX_KERNEL_2;
    if (node->flags & FRAME_MARKER)
        return text_starts_with(name, MARKER_WAIT_PREFIX) ? ROLE_BOX_WAIT : ROLE_BOX_PLAIN;
    enum origin origin = analysis_origin(scene->results->analysis, node->function);
    if (origin == ORIGIN_LIBRARY)
        return shade % 2 ? ROLE_BOX_LIBRARY : ROLE_BOX_LIBRARY_2;
    if (origin == ORIGIN_SCRIPT)
        return shade % 2 ? ROLE_BOX_JIT : ROLE_BOX_JIT_2;
    return (enum role)(ROLE_BOX_USER + shade % 3);
}

static const struct box *parent_box(const struct icicle *icicle, const struct box *box)
{
    return &icicle->boxes.list.items[box->parent];
}

static bool has_box(const struct icicle *icicle, node_id node)
{
    const struct box *box = boxes_find(&icicle->boxes, icicle->at.folding.tree, node);
    return fold_holds(&icicle->at.folding, box->fold, node);
}

static enum role box_role(const struct icicle *icicle, struct scene *scene, node_id id)
{
    const struct tree_node *node = &icicle->at.folding.tree.nodes[id];
    if (id == icicle->at.node)
        return ROLE_BOX_SELECTED;
    if (scene_matches(scene, node->function))
        return ROLE_BOX_MATCH;
    if (!icicle->at.folding.changes)
        return kind_role(scene, node);
    const struct change *change = &icicle->at.folding.changes[id].total;
    if (change->significance == CHANGE_NOISE || change->after == change->before)
        return ROLE_BOX_PLAIN;
    return change->after > change->before ? ROLE_BOX_SLOWER : ROLE_BOX_FASTER;
}

/* The edges say what colour says, for terminals that have none. */
static const char *box_edges(enum role role, uint32_t flags)
{
    if (role == ROLE_BOX_SELECTED)
        return "><";
    if (role == ROLE_BOX_MATCH)
        return "//";
    return flags & FRAME_KERNEL ? "{}" : "[]";
}

/* Another shade of the same kind, if there is one. */
static enum role other_shade(enum role role)
{
    static const enum role pairs[][2] = {
        {ROLE_BOX_USER, ROLE_BOX_USER_2},       {ROLE_BOX_USER_3, ROLE_BOX_USER_2},
        {ROLE_BOX_LIBRARY, ROLE_BOX_LIBRARY_2}, {ROLE_BOX_KERNEL, ROLE_BOX_KERNEL_2},
        {ROLE_BOX_JIT, ROLE_BOX_JIT_2},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i][0] == role || pairs[i][1] == role)
            return pairs[i][pairs[i][0] == role];
    return role;
}

/* Paints a box so that it stands out from the one on its left, and returns the role for its text.
 */
static enum role draw_shaded(struct pen *pen, enum role role)
{
    bool has_left = pen->x > 0 && pen_room(pen) > 0;
    enum role left = has_left ? grid_line(pen->grid, pen->y)[pen->x - 1].role : ROLE_TEXT;
    role = role == left ? other_shade(role) : role;
    pen_paint(*pen, role);
    if (role == left)
        pen_symbol(pen, role, 1, '|', "▏");
    return role;
}

static void draw_edges(struct pen *pen, enum role role, const char *edges)
{
    pen_paint(*pen, role);
    if (pen_room(pen) == 1) {
        pen_printf(pen, role, "%c", edges[0] == '[' || edges[0] == '{' ? '|' : edges[0]);
        return;
    }
    struct pen right = pen_take_right(pen, 1);
    pen_printf(&right, role, "%c", edges[1]);
    pen_printf(pen, role, "%c", edges[0]);
}

static void draw_widths_note(const struct icicle *icicle, const struct scene *scene,
                             struct pen *pen, enum role role)
{
    pen_printf(pen, role, "  (widths of %s; %s swaps)",
               icicle->at.folding.by_before ? "Before" : "After",
               scene_key(scene, ACTION_SORT).text);
}

static void draw_box(const struct icicle *icicle, struct scene *scene, struct pen pen,
                     struct fold fold)
{
    node_id face = tree_cursor_face(&icicle->at, scene, fold);
    const struct tree_node *node = &icicle->at.folding.tree.nodes[face];
    enum role role = box_role(icicle, scene, face);
    if (pen.grid->has_shades)
        role = draw_shaded(&pen, role);
    else
        draw_edges(&pen, role, box_edges(role, node->flags));
    if (pen.grid->has_shades && pen_room(&pen) < LEAST_LABEL)
        return;
    if (pen.grid->has_shades && pen_room(&pen) > LEAST_LABEL + 1)
        pen_take_right(&pen, 1); /* or the text would run into the next box's */
    struct brief_name brief;
    const char *name = tree_cursor_name(&icicle->at, scene, face, pen_room(&pen), &brief);
    if (fold.count > 1 && pen_room(&pen) >= LEAST_FOLD_LABEL)
        tree_cursor_draw_fold(&icicle->at, scene, &pen, fold, role);
    else
        pen_clipped(&pen, role, figure_name_tail(name, pen_room(&pen)));
    const struct change *change =
        icicle->at.folding.changes ? &icicle->at.folding.changes[fold.head].total : NULL;
    if (change && fold.head == icicle->at.folding.top)
        draw_widths_note(icicle, scene, &pen, role);
    struct short_text figure =
        change ? figure_change(change)
               : scene_percent(scene, icicle->at.folding.tree.nodes[fold.head].cost.total);
    bool is_noise = change && change->significance == CHANGE_NOISE;
    if (!is_noise && pen_room(&pen) > (int)strlen(figure.text) + 1)
        pen_right(&pen, role, pen_room(&pen), figure.text);
}

static struct pen span_pen(struct pane pane, int line, int from, int to)
{
    struct pen pen = pane_pen(pane, line);
    pen_take(&pen, from);
    return pen_take(&pen, to - from);
}

static void scroll_to_cursor(struct icicle *icicle, size_t level)
{
    size_t height = (size_t)MAX(icicle->height, 1);
    size_t depth = MAX(boxes_depth(&icicle->boxes), level + 1);
    size_t lowest = MIN(level + MIN(LEVELS_AHEAD, height / 2), depth - 1);
    icicle->first_level = MIN(icicle->first_level, depth > height ? depth - height : 0);
    icicle->first_level = MAX(icicle->first_level, lowest >= height ? lowest - height + 1 : 0);
    bool keeps_trail = level > 0 && height > 1;
    icicle->first_level = MIN(icicle->first_level, level - keeps_trail);
}

static bool is_own(const struct icicle *icicle, struct scene *scene, const struct box *box)
{
    function_id function = icicle->at.folding.tree.nodes[box->fold.head].function;
    return origin_is_own(analysis_origin(scene->results->analysis, function));
}

/* The first look is at the top or, where start-up code fills that, at the user's first wide box. */
static size_t opening_level(const struct icicle *icicle, struct scene *scene)
{
    VEC_EACH (box, &icicle->boxes.list) {
        if ((box->to - box->from) * SLIVER < icicle->boxes.width || !is_own(icicle, scene, box))
            continue;
        bool is_in_sight = box->level < (uint32_t)MIN(FIRST_LOOK, icicle->height);
        bool all_fits = boxes_depth(&icicle->boxes) <= (size_t)icicle->height;
        return is_in_sight || all_fits ? 0 : box->level - MIN(box->level, 1);
    }
    return 0;
}

static const struct box *ancestor_on(const struct icicle *icicle, size_t level)
{
    const struct box *box = cursor_box(icicle);
    while (box->level > level)
        box = parent_box(icicle, box);
    return box;
}

static bool has_trail(const struct icicle *icicle)
{
    return icicle->first_level > 0 && icicle->height > 1;
}

/* Names the cursor's callers that have scrolled away: the nearest, and then the user's own. */
static void draw_trail(const struct icicle *icicle, struct scene *scene, struct pen pen)
{
    pen_symbol(&pen, ROLE_KEY, 1, '^', "▴");
    pen_printf(&pen, ROLE_DIM, " %zu above", icicle->first_level + 1);
    const struct box *nearest = ancestor_on(icicle, icicle->first_level);
    for (const struct box *box = nearest; box->level > 0; box = parent_box(icicle, box)) {
        const struct tree_node *node = &icicle->at.folding.tree.nodes[box->fold.head];
        if (box != nearest && !is_own(icicle, scene, box))
            continue;
        if (pen_room(&pen) < LEAST_FOLD_LABEL)
            break;
        pen_text(&pen, ROLE_DIM, box == nearest ? ": " : pen.grid->unicode ? " ‹ " : " < ");
        draw_function(&pen, scene, node->function, node->flags);
    }
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct icicle *icicle = view;
    struct boxes *boxes = &icicle->boxes;
    if (pane.width > 0 && pane.width != boxes->width) {
        boxes->width = pane.width;
        lay_out(icicle, scene);
    }
    icicle->height = MAX(pane.height, 0);
    const struct box *cursor = cursor_box(icicle);
    bool is_crumb = !has_box(icicle, icicle->at.node);
    if (scene->cursor_used)
        scroll_to_cursor(icicle, cursor->level + is_crumb);
    else
        icicle->first_level = opening_level(icicle, scene);
    if (has_trail(icicle))
        draw_trail(icicle, scene, pane_pen(pane, 0));
    for (size_t i = boxes->levels.items[icicle->first_level]; i < boxes->list.count; i++) {
        const struct box *box = &boxes->list.items[i];
        int line = (int)(box->level - icicle->first_level);
        if (line >= pane.height)
            break;
        if (line > 0 || !has_trail(icicle))
            draw_box(icicle, scene, span_pen(pane, line, box->from, box->to), box->fold);
        struct pen crumbs = span_pen(pane, line + 1, box->crumbs_from, box->crumbs_to);
        pen_symbol(&crumbs, ROLE_DIM, pen_room(&crumbs), '.', "░");
    }
    int line = (int)cursor->level + is_crumb - (int)icicle->first_level;
    icicle->cursor_is_below = line >= pane.height && pane.height > 0;
    int column = is_crumb ? MIN(cursor->crumbs_from, cursor->to - 1) : cursor->from;
    struct pen mark = span_pen(pane, MIN(line, pane.height - 1), column, column + 1);
    if (icicle->cursor_is_below)
        pen_symbol(&mark, ROLE_BOX_SELECTED, 1, 'v', "▾");
    else if (is_crumb)
        pen_text(&mark, ROLE_BOX_SELECTED, ">");
}

static struct fold fold_of(const struct icicle *icicle, node_id node)
{
    return has_box(icicle, node) ? boxes_find(&icicle->boxes, icicle->at.folding.tree, node)->fold
                                 : (struct fold){node, node, 1};
}

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    const struct icicle *icicle = view;
    tree_cursor_describe(&icicle->at, scene, pen, fold_of(icicle, icicle->at.node));
}

/* The next box on the level. Among nodes too thin for a box, Right goes to the next lighter one. */
static node_id beside(const struct icicle *icicle, bool right)
{
    const struct boxes *boxes = &icicle->boxes;
    const struct tree_node *nodes = icicle->at.folding.tree.nodes;
    node_id node = icicle->at.node;
    const struct box *box = cursor_box(icicle);
    if (!has_box(icicle, node)) {
        node_id other = right ? nodes[node].next_sibling : nodes[nodes[node].parent].first_child;
        return other ? other : node;
    }
    size_t index = (size_t)(box - boxes->list.items);
    if (right)
        return index + 1 < boxes->levels.items[box->level + 1] ? box[1].fold.head : node;
    return index > boxes->levels.items[box->level] ? box[-1].fold.head : node;
}

static node_id climb(const struct icicle *icicle, int levels)
{
    node_id node = icicle->at.node;
    for (; levels > 0 && node != icicle->at.folding.top; levels--)
        node =
            fold_of(icicle, icicle->at.folding.tree.nodes[fold_of(icicle, node).head].parent).head;
    return node;
}

static node_id descend(const struct icicle *icicle, int levels)
{
    node_id node = icicle->at.node;
    weighed_nodes children = {0};
    for (; levels > 0; levels--) {
        fold_children(&icicle->at.folding, fold_of(icicle, node), 0, &children);
        if (children.count == 0)
            break;
        node = children.items[0].node;
    }
    VEC_FREE(&children);
    return node;
}

/* The next match that has a box, or 0. */
static node_id visible_match(const struct icicle *icicle, struct scene *scene, bool forward)
{
    size_t count = icicle->boxes.list.count;
    size_t start = (size_t)(cursor_box(icicle) - icicle->boxes.list.items);
    for (size_t step = 1; step < count; step++) {
        const struct box *box =
            &icicle->boxes.list.items[(start + (forward ? step : count - step)) % count];
        node_id node = tree_cursor_face(&icicle->at, scene, box->fold);
        if (scene_matches(scene, icicle->at.folding.tree.nodes[node].function))
            return node;
    }
    return 0;
}

static bool move(struct icicle *icicle, struct scene *scene, enum action action)
{
    int page = MAX(icicle->height, 1);
    node_id node = 0;
    bool is_arrow = action >= ACTION_UP && action <= ACTION_RIGHT;
    if (is_arrow && icicle->cursor_is_below)
        node = ancestor_on(icicle, icicle->first_level + (size_t)icicle->height - 1)->fold.head;
    else if (action == ACTION_LEFT || action == ACTION_RIGHT)
        node = beside(icicle, action == ACTION_RIGHT);
    else if (action == ACTION_UP || action == ACTION_PAGE_UP || action == ACTION_HOME)
        node = climb(icicle, action == ACTION_UP ? 1 : action == ACTION_HOME ? INT32_MAX : page);
    else if (action == ACTION_DOWN || action == ACTION_PAGE_DOWN || action == ACTION_END)
        node = descend(icicle, action == ACTION_DOWN ? 1 : action == ACTION_END ? INT32_MAX : page);
    else
        return false;
    icicle->cursor_is_below = false;
    tree_cursor_move(&icicle->at, scene, node);
    return true;
}

/* Matches that have a box come before those too thin to see. */
static bool move_to_match(struct icicle *icicle, struct scene *scene, enum action action)
{
    if (action != ACTION_NEXT_MATCH && action != ACTION_PREVIOUS_MATCH)
        return false;
    node_id node = visible_match(icicle, scene, action == ACTION_NEXT_MATCH);
    if (node != 0)
        tree_cursor_move(&icicle->at, scene, node);
    return node != 0;
}

static bool act(void *view, struct scene *scene, enum action action)
{
    struct icicle *icicle = view;
    if (move(icicle, scene, action) || move_to_match(icicle, scene, action))
        return true;
    bool swaps_widths = action == ACTION_SORT && icicle->at.folding.changes;
    icicle->at.folding.by_before ^= swaps_widths;
    if (swaps_widths || tree_cursor_unfold(&icicle->at, fold_of(icicle, icicle->at.node), action)) {
        lay_out(icicle, scene);
        return true;
    }
    if (action == ACTION_COLLAPSE) {
        scene_zoom_out(scene);
        update(icicle, scene);
        return true;
    }
    if (!tree_cursor_act(&icicle->at, scene, action == ACTION_EXPAND ? ACTION_ENTER : action))
        return false;
    lay_out(icicle, scene);
    return true;
}

/* A click on the box that is already selected zooms in on it. */
static void point(void *view, struct scene *scene, struct keystroke mouse)
{
    struct icicle *icicle = view;
    if (mouse.key != PRESS_CLICK)
        return;
    const struct box *box =
        mouse.y == 0 && has_trail(icicle)
            ? ancestor_on(icicle, icicle->first_level)
            : boxes_at(&icicle->boxes, icicle->first_level + (size_t)mouse.y, mouse.x);
    if (box && fold_holds(&icicle->at.folding, box->fold, icicle->at.node))
        act(icicle, scene, ACTION_ENTER);
    else if (box)
        tree_cursor_move(&icicle->at, scene, box->fold.head);
}

static void release(void *view)
{
    struct icicle *icicle = view;
    tree_cursor_free(&icicle->at);
    boxes_free(&icicle->boxes);
}

const struct view_type icicle_view = {
    .title = "Icicle",
    .size = sizeof(struct icicle),
    .needs_samples = true,
    .lists_functions = true,
    .shows_tree = true,
    .shows_changes = true,
    .hints = {{ACTION_ENTER, "zoom"},
              {ACTION_SEARCH, "search"},
              {ACTION_INVERT, "invert"},
              {ACTION_HOTTEST, "hottest"},
              {ACTION_MODE, "waits"},
              {ACTION_GROUP, "by thread"},
              {ACTION_ANNOTATE, "annotate"},
              {ACTION_FREEZE, "freeze"}},
    .update = update,
    .arrive = arrive,
    .draw = draw,
    .describe = describe,
    .act = act,
    .point = point,
    .release = release,
};
