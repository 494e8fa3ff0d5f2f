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
    LEVELS_AHEAD = 3, /* kept in sight below the cursor */
};

struct icicle {
    struct tree_cursor at;
    struct boxes boxes;
    size_t first_level; /* at the top of the pane */
    int height;
};

static void lay_out(struct icicle *icicle, const struct scene *scene)
{
    boxes_lay_out(&icicle->boxes, scene->profile, icicle->at.tree, icicle->at.top,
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
    return boxes_find(&icicle->boxes, icicle->at.tree, icicle->at.node);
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

static enum role box_role(const struct icicle *icicle, struct scene *scene, node_id id)
{
    const struct tree_node *node = &icicle->at.tree.nodes[id];
    if (id == icicle->at.node)
        return ROLE_BOX_SELECTED;
    if (scene_matches(scene, node->function))
        return ROLE_BOX_MATCH;
    if (!icicle->at.changes)
        return kind_role(scene, node);
    const struct change *change = &icicle->at.changes[id].total;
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

static void draw_box(const struct icicle *icicle, struct scene *scene, struct pen pen, node_id id)
{
    const struct tree_node *node = &icicle->at.tree.nodes[id];
    enum role role = box_role(icicle, scene, id);
    const char *edges = box_edges(role, node->flags);
    const char *name = scene_name(scene, node->function);
    pen_paint(pen, role);
    if (pen_room(&pen) == 1) {
        pen_printf(&pen, role, "%c", edges[0] == '[' || edges[0] == '{' ? '|' : edges[0]);
        return;
    }
    struct pen right = pen_take_right(&pen, 1);
    pen_printf(&right, role, "%c", edges[1]);
    pen_printf(&pen, role, "%c", edges[0]);
    pen_clipped(&pen, role, figure_name_tail(name, pen_room(&pen)));
    const struct change *change = icicle->at.changes ? &icicle->at.changes[id].total : NULL;
    struct short_text figure =
        change ? figure_change(change) : scene_percent(scene, node->cost.total);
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
    icicle->first_level = MIN(icicle->first_level, level);
}

/* The first look is at the wide boxes above the hottest function, not at some sliver of it. */
static size_t opening_level(const struct icicle *icicle)
{
    const struct tree_node *nodes = icicle->at.tree.nodes;
    node_id top = icicle->at.top;
    node_id node = icicle->at.node;
    while (node != top && nodes[node].cost.total < nodes[top].cost.total / SLIVER)
        node = nodes[node].parent;
    return boxes_find(&icicle->boxes, icicle->at.tree, node)->level;
}

static void draw(void *view, struct scene *scene, struct pane pane)
{
    struct icicle *icicle = view;
    struct boxes *boxes = &icicle->boxes;
    if (pane.width > 0 && pane.width != boxes->width) {
        boxes->width = pane.width;
        lay_out(icicle, scene);
    }
    icicle->height = pane.height;
    const struct box *cursor = cursor_box(icicle);
    bool is_crumb = cursor->node != icicle->at.node;
    scroll_to_cursor(icicle, scene->cursor_used ? cursor->level + is_crumb : opening_level(icicle));
    for (size_t i = boxes->levels.items[icicle->first_level]; i < boxes->list.count; i++) {
        const struct box *box = &boxes->list.items[i];
        int line = (int)(box->level - icicle->first_level);
        if (line >= pane.height)
            break;
        draw_box(icicle, scene, span_pen(pane, line, box->from, box->to), box->node);
        struct pen crumbs = span_pen(pane, line + 1, box->crumbs_from, box->crumbs_to);
        pen_symbol(&crumbs, ROLE_DIM, pen_room(&crumbs), '.', "░");
    }
    if (is_crumb) {
        int column = MIN(cursor->crumbs_from, cursor->to - 1);
        int line = (int)cursor->level + 1 - (int)icicle->first_level;
        struct pen pen = span_pen(pane, line, column, column + 1);
        pen_text(&pen, ROLE_BOX_SELECTED, ">");
    }
}

static void describe(void *view, struct scene *scene, struct pen *pen)
{
    tree_cursor_describe(&((struct icicle *)view)->at, scene, pen);
}

/* The next box on the level. Among nodes too thin for a box, Right goes to the next lighter one. */
static node_id beside(const struct icicle *icicle, bool right)
{
    const struct boxes *boxes = &icicle->boxes;
    const struct tree_node *nodes = icicle->at.tree.nodes;
    node_id node = icicle->at.node;
    const struct box *box = cursor_box(icicle);
    if (box->node != node) {
        node_id other = right ? nodes[node].next_sibling : nodes[nodes[node].parent].first_child;
        return other ? other : node;
    }
    size_t index = (size_t)(box - boxes->list.items);
    if (right)
        return index + 1 < boxes->levels.items[box->level + 1] ? box[1].node : node;
    return index > boxes->levels.items[box->level] ? box[-1].node : node;
}

static node_id climb(const struct icicle *icicle, int levels)
{
    node_id node = icicle->at.node;
    for (; levels > 0 && node != icicle->at.top; levels--)
        node = icicle->at.tree.nodes[node].parent;
    return node;
}

static node_id descend(const struct icicle *icicle, int levels)
{
    node_id node = icicle->at.node;
    for (; levels > 0 && icicle->at.tree.nodes[node].first_child; levels--)
        node = icicle->at.tree.nodes[node].first_child;
    return node;
}

/* The next match that has a box, or 0. */
static node_id visible_match(const struct icicle *icicle, struct scene *scene, bool forward)
{
    size_t count = icicle->boxes.list.count;
    size_t start = (size_t)(cursor_box(icicle) - icicle->boxes.list.items);
    for (size_t step = 1; step < count; step++) {
        node_id node =
            icicle->boxes.list.items[(start + (forward ? step : count - step)) % count].node;
        if (scene_matches(scene, icicle->at.tree.nodes[node].function))
            return node;
    }
    return 0;
}

static bool move(struct icicle *icicle, struct scene *scene, enum action action)
{
    int page = MAX(icicle->height, 1);
    node_id node = 0;
    if (action == ACTION_LEFT || action == ACTION_RIGHT)
        node = beside(icicle, action == ACTION_RIGHT);
    else if (action == ACTION_UP || action == ACTION_PAGE_UP || action == ACTION_HOME)
        node = climb(icicle, action == ACTION_UP ? 1 : action == ACTION_HOME ? INT32_MAX : page);
    else if (action == ACTION_DOWN || action == ACTION_PAGE_DOWN || action == ACTION_END)
        node = descend(icicle, action == ACTION_DOWN ? 1 : action == ACTION_END ? INT32_MAX : page);
    else
        return false;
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
        boxes_at(&icicle->boxes, icicle->first_level + (size_t)mouse.y, mouse.x);
    if (box && box->node == icicle->at.node)
        act(icicle, scene, ACTION_ENTER);
    else if (box)
        tree_cursor_move(&icicle->at, scene, box->node);
}

static void release(void *view)
{
    struct icicle *icicle = view;
    tree_path_free(&icicle->at.path);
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
