#include "view/views/tree_cursor.h"

#include "view/figures.h"

void tree_cursor_update(struct tree_cursor *cursor, struct scene *scene)
{
    struct compared_tree compared = scene_tree(scene);
    cursor->tree = compared.tree;
    cursor->changes = compared.changes;
    cursor->top = scene_zoom(scene, cursor->tree);
    cursor->node = tree_path_find(&cursor->path, cursor->tree);
    if (!tree_is_within(cursor->tree, cursor->node, cursor->top))
        cursor->node = cursor->top;
    if (cursor->tree.count > 1)
        scene_select(scene, cursor->tree.nodes[cursor->node].function);
}

void tree_cursor_move(struct tree_cursor *cursor, struct scene *scene, node_id node)
{
    cursor->node = node;
    tree_path_set(&cursor->path, cursor->tree, node);
    scene_select(scene, cursor->tree.nodes[node].function);
}

void tree_cursor_arrive(struct tree_cursor *cursor, struct scene *scene)
{
    struct tree tree = cursor->tree;
    function_id function = scene->selection.function;
    node_id node = cursor->node;
    if (function != 0 && tree.nodes[node].function != function)
        node = tree_heaviest(tree, cursor->top, function);
    if (function != 0 && tree.nodes[node].function != function && cursor->top != 0) {
        scene_undo_all(scene, STEP_ZOOM);
        cursor->top = 0;
        node = tree_heaviest(tree, 0, function);
    }
    tree_cursor_move(cursor, scene, node);
}

bool tree_cursor_act(struct tree_cursor *cursor, struct scene *scene, enum action action)
{
    struct tree tree = cursor->tree;
    node_id node = cursor->node;
    if (action == ACTION_ENTER) {
        scene_zoom_in(scene, tree, node);
        cursor->top = node;
    } else if (action == ACTION_HOTTEST) {
        node = tree_hottest(tree, node);
        if (node == cursor->node)
            node = tree_hottest(tree, cursor->top);
    } else if (action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH) {
        node_id match = search_tree(&scene->search, scene->profile, tree, cursor->top, node,
                                    action == ACTION_NEXT_MATCH);
        node = match ? match : node;
    } else {
        return false;
    }
    tree_cursor_move(cursor, scene, node);
    return true;
}

/* In an inverted tree, every weight is part of the self cost of the function at the top. */
static void describe_inverted(const struct tree_cursor *cursor, struct scene *scene,
                              struct pen *pen)
{
    const struct tree_node *node = &cursor->tree.nodes[cursor->node];
    const struct tree_node *leaf = node;
    while (leaf->parent != 0 && !(cursor->tree.nodes[leaf->parent].flags & FRAME_THREAD))
        leaf = &cursor->tree.nodes[leaf->parent];
    struct pen name = *pen;
    pen_take_right(&name, pen_room(pen) / 2);
    draw_name(&name, ROLE_STRONG, scene_name(scene, node->function));
    pen->x = name.x;
    pen_printf(pen, ROLE_TEXT, "  %s %s %s", leaf == node ? "self" : "leads to",
               scene_percent(scene, node->cost.total).text,
               scene_amount(scene, node->cost.total).text);
    if (leaf != node) {
        pen_text(pen, ROLE_TEXT, " in ");
        draw_name(pen, ROLE_TEXT, scene_name(scene, leaf->function));
    }
}

void tree_cursor_describe(const struct tree_cursor *cursor, struct scene *scene, struct pen *pen)
{
    const struct tree_node *node = &cursor->tree.nodes[cursor->node];
    if (scene->settings->inverted && !cursor->changes && node->function) {
        describe_inverted(cursor, scene, pen);
        return;
    }
    draw_details(pen, scene, node->function, &node->cost,
                 cursor->changes ? &cursor->changes[cursor->node] : NULL,
                 node->function ? "  on this path" : "");
}
