#include "view/views/tree_cursor.h"

#include "view/figures.h"

#include <string.h>

enum {
    COUNT_ROOM = 5 /* for " ×290" */
};

void tree_cursor_update(struct tree_cursor *cursor, struct scene *scene)
{
    struct compared_tree compared = scene_tree(scene);
    cursor->folding.tree = compared.tree;
    cursor->folding.changes = compared.changes;
    cursor->folding.analysis = scene->results->analysis;
    cursor->folding.top = scene_zoom(scene, cursor->folding.tree);
    cursor->node = tree_path_find(&cursor->path, cursor->folding.tree);
    if (!tree_is_within(cursor->folding.tree, cursor->node, cursor->folding.top))
        cursor->node = cursor->folding.top;
    if (cursor->folding.tree.count > 1)
        scene_select(scene, cursor->folding.tree.nodes[cursor->node].function);
}

void tree_cursor_move(struct tree_cursor *cursor, struct scene *scene, node_id node)
{
    cursor->node = node;
    tree_path_set(&cursor->path, cursor->folding.tree, node);
    scene_select(scene, cursor->folding.tree.nodes[node].function);
}

void tree_cursor_arrive(struct tree_cursor *cursor, struct scene *scene)
{
    struct tree tree = cursor->folding.tree;
    function_id function = scene->selection.function;
    node_id node = cursor->node;
    if (function != 0 && tree.nodes[node].function != function)
        node = tree_heaviest(tree, cursor->folding.top, function);
    if (function != 0 && tree.nodes[node].function != function && cursor->folding.top != 0) {
        scene_undo_all(scene, STEP_ZOOM);
        cursor->folding.top = 0;
        node = tree_heaviest(tree, 0, function);
    }
    tree_cursor_move(cursor, scene, node);
}

bool tree_cursor_act(struct tree_cursor *cursor, struct scene *scene, enum action action)
{
    struct tree tree = cursor->folding.tree;
    node_id node = cursor->node;
    if (action == ACTION_ENTER) {
        scene_zoom_in(scene, tree, node);
        cursor->folding.top = node;
    } else if (action == ACTION_HOTTEST) {
        node = tree_hottest(tree, node);
        if (node == cursor->node)
            node = tree_hottest(tree, cursor->folding.top);
    } else if (action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH) {
        node_id match = search_tree(&scene->search, scene->profile, tree, cursor->folding.top, node,
                                    action == ACTION_NEXT_MATCH);
        node = match ? match : node;
    } else {
        return false;
    }
    tree_cursor_move(cursor, scene, node);
    return true;
}

bool tree_cursor_unfold(struct tree_cursor *cursor, struct fold fold, enum action action)
{
    if (action == ACTION_EXPAND && fold.count > 1) {
        fold_take_apart(&cursor->folding, fold);
        return true;
    }
    return action == ACTION_COLLAPSE && cursor->node != cursor->folding.top &&
           fold_put_together(&cursor->folding, cursor->node);
}

node_id tree_cursor_face(const struct tree_cursor *cursor, struct scene *scene, struct fold fold)
{
    const struct tree_node *nodes = cursor->folding.tree.nodes;
    node_id face = fold.head;
    node_id at = fold.tail;
    for (uint32_t i = 0; i < fold.count; i++, at = nodes[at].parent) {
        if (at == cursor->node)
            return at;
        if (scene_matches(scene, nodes[at].function))
            face = at;
    }
    return face;
}

const char *tree_cursor_name(const struct tree_cursor *cursor, struct scene *scene, node_id node,
                             int room, struct brief_name *storage)
{
    function_id function = cursor->folding.tree.nodes[node].function;
    const char *name = scene_name(scene, function);
    if (function == 0 || scene->settings->full_names || (int)strlen(name) <= room)
        return name;
    *storage = short_name_brief(profile_function(scene->profile, function)->name);
    return storage->text;
}

void tree_cursor_draw_fold(const struct tree_cursor *cursor, struct scene *scene, struct pen *pen,
                           struct fold fold, enum role role)
{
    struct brief_name briefs[2];
    node_id face = tree_cursor_face(cursor, scene, fold);
    const char *name =
        tree_cursor_name(cursor, scene, face, pen_room(pen) - COUNT_ROOM, &briefs[0]);
    const char *last = tree_cursor_name(cursor, scene, fold.tail, 0, &briefs[1]);
    const char *step = pen->grid->unicode ? " › " : " > ";
    struct buffer rest = {0};
    if (!fold.is_recursion && face == fold.head) {
        if (fold.count > 2)
            buffer_printf(&rest, "%s+%u", step, fold.count - 2);
        buffer_printf(&rest, "%s%s", step, last);
    }
    if (rest.size == 0 ||
        grid_measure(pen->grid, name) + grid_measure(pen->grid, buffer_text(&rest)) >
            pen_room(pen)) {
        rest.size = 0;
        if (fold.is_recursion)
            buffer_printf(&rest, " %s%u", pen->grid->unicode ? "×" : "x", fold.count);
        else
            buffer_printf(&rest, " +%u", fold.count - 1);
    }
    struct pen field = *pen;
    pen_take_right(&field, grid_measure(pen->grid, buffer_text(&rest)));
    draw_name(&field, role, name);
    pen->x = field.x;
    bool is_boxed = role >= ROLE_BOX_USER;
    pen_text(pen, is_boxed || fold.is_recursion ? role : ROLE_DIM, buffer_text(&rest));
    buffer_free(&rest);
}

/* In an inverted tree, every weight is part of the self cost of the function at the top. */
static void describe_inverted(const struct tree_cursor *cursor, struct scene *scene,
                              struct pen *pen)
{
    const struct tree_node *node = &cursor->folding.tree.nodes[cursor->node];
    const struct tree_node *leaf = node;
    while (leaf->parent != 0 && !(cursor->folding.tree.nodes[leaf->parent].flags & FRAME_THREAD))
        leaf = &cursor->folding.tree.nodes[leaf->parent];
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

void tree_cursor_describe(const struct tree_cursor *cursor, struct scene *scene, struct pen *pen,
                          struct fold fold)
{
    const struct tree_node *node = &cursor->folding.tree.nodes[cursor->node];
    if (fold.count > 1) {
        char *hint = xasprintf("  %s unfolds %u", scene_key(scene, ACTION_EXPAND).text, fold.count);
        struct pen field = pen_take_right(pen, grid_measure(pen->grid, hint));
        pen_text(&field, ROLE_DIM, hint);
        free(hint);
    }
    if (scene->settings->inverted && !cursor->folding.changes && node->function) {
        describe_inverted(cursor, scene, pen);
        return;
    }
    draw_details(pen, scene, node->function, &node->cost,
                 cursor->folding.changes ? &cursor->folding.changes[cursor->node] : NULL,
                 node->function ? "  on this path" : "");
}

void tree_cursor_free(struct tree_cursor *cursor)
{
    tree_path_free(&cursor->path);
    map_free(&cursor->folding.unfolded);
}
