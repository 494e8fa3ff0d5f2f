#include "view/views/boxes.h"

#include <string.h>

struct sibling {
    const char *name;
    node_id node;
};

struct layout {
    struct boxes *boxes;
    const struct profile *profile;
    struct tree tree;
    double columns_per_weight;
    VEC(struct sibling) siblings;
};

static int compare_siblings(const void *first, const void *second)
{
    const struct sibling *a = first;
    const struct sibling *b = second;
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->node, b->node);
}

static int column_of(const struct layout *layout, uint64_t offset)
{
    return (int)((double)offset * layout->columns_per_weight + 0.5);
}

/* Children come by falling weight, so the first thin one ends the search. */
static void collect_wide_children(struct layout *layout, node_id parent)
{
    const struct tree_node *nodes = layout->tree.nodes;
    layout->siblings.count = 0;
    for (node_id child = nodes[parent].first_child; child; child = nodes[child].next_sibling) {
        if ((double)nodes[child].cost.total * layout->columns_per_weight < 0.999)
            break;
        const char *name = profile_function(layout->profile, nodes[child].function)->name;
        VEC_PUSH(&layout->siblings, (struct sibling){name, child});
    }
    VEC_SORT(&layout->siblings, compare_siblings);
}

static void add_children(struct layout *layout, size_t index)
{
    struct box parent = layout->boxes->list.items[index];
    const struct cost *cost = &layout->tree.nodes[parent.node].cost;
    uint64_t offset = parent.offset;
    collect_wide_children(layout, parent.node);
    VEC_EACH (sibling, &layout->siblings) {
        struct box box = {sibling->node, parent.level + 1, offset, column_of(layout, offset)};
        offset += layout->tree.nodes[sibling->node].cost.total;
        box.to = column_of(layout, offset);
        if (box.to > box.from)
            VEC_PUSH(&layout->boxes->list, box);
    }
    struct box *box = &layout->boxes->list.items[index];
    box->crumbs_from = column_of(layout, offset);
    box->crumbs_to = column_of(layout, parent.offset + cost->total - cost->self);
}

void boxes_lay_out(struct boxes *boxes, const struct profile *profile, struct tree tree,
                   node_id top, int width)
{
    uint64_t whole = tree.nodes[top].cost.total;
    struct layout layout = {boxes, profile, tree, whole ? width / (double)whole : 0};
    boxes->width = width;
    boxes->list.count = 0;
    boxes->levels.count = 0;
    VEC_PUSH(&boxes->list, (struct box){.node = top, .to = width});
    for (size_t index = 0; index < boxes->list.count; index++) {
        if (boxes->list.items[index].level == boxes->levels.count)
            VEC_PUSH(&boxes->levels, index);
        add_children(&layout, index);
    }
    VEC_PUSH(&boxes->levels, boxes->list.count);
    VEC_FREE(&layout.siblings);
}

size_t boxes_depth(const struct boxes *boxes)
{
    return boxes->levels.count - 1;
}

const struct box *boxes_find(const struct boxes *boxes, struct tree tree, node_id node)
{
    node_id top = boxes->list.items[0].node;
    for (; node != top; node = tree.nodes[node].parent) {
        size_t level = tree.nodes[node].depth - tree.nodes[top].depth;
        if (level >= boxes_depth(boxes))
            continue;
        for (size_t i = boxes->levels.items[level]; i < boxes->levels.items[level + 1]; i++)
            if (boxes->list.items[i].node == node)
                return &boxes->list.items[i];
    }
    return &boxes->list.items[0];
}

const struct box *boxes_at(const struct boxes *boxes, size_t level, int column)
{
    if (level >= boxes_depth(boxes))
        return NULL;
    for (size_t i = boxes->levels.items[level]; i < boxes->levels.items[level + 1]; i++)
        if (column >= boxes->list.items[i].from && column < boxes->list.items[i].to)
            return &boxes->list.items[i];
    return NULL;
}

void boxes_free(struct boxes *boxes)
{
    VEC_FREE(&boxes->list);
    VEC_FREE(&boxes->levels);
}
