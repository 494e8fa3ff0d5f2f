#include "view/views/boxes.h"

#include <math.h>
#include <string.h>

struct sibling {
    const char *name;
    node_id node;
};

struct layout {
    struct boxes *boxes;
    const struct profile *profile;
    const struct folding *folding;
    double columns_per_weight;
    weighed_nodes children;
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

static void collect_wide_children(struct layout *layout, struct fold parent)
{
    layout->siblings.count = 0;
    if (layout->columns_per_weight == 0)
        return;
    uint64_t least = (uint64_t)ceil(0.999 / layout->columns_per_weight);
    fold_children(layout->folding, parent, least, &layout->children);
    VEC_EACH (child, &layout->children) {
        function_id function = layout->folding->tree.nodes[child->node].function;
        const char *name = profile_function(layout->profile, function)->name;
        VEC_PUSH(&layout->siblings, (struct sibling){name, child->node});
    }
    VEC_SORT(&layout->siblings, compare_siblings);
}

static void add_box(struct layout *layout, struct box box)
{
    struct boxes *boxes = layout->boxes;
    VEC_PUSH(&boxes->list, box);
    node_id node = box.fold.tail;
    for (uint32_t i = 0; i < box.fold.count; i++, node = layout->folding->tree.nodes[node].parent)
        map_put(&boxes->box_of_node, node, 0, (uint32_t)boxes->list.count);
}

static void add_children(struct layout *layout, size_t index)
{
    const struct folding *folding = layout->folding;
    struct box parent = layout->boxes->list.items[index];
    uint64_t offset = parent.offset;
    collect_wide_children(layout, parent.fold);
    VEC_EACH (sibling, &layout->siblings) {
        struct box box = {fold_at(folding, sibling->node), index, parent.level + 1, offset,
                          column_of(layout, offset)};
        offset += folding_weight(folding, sibling->node);
        box.to = column_of(layout, offset);
        if (box.to > box.from)
            add_box(layout, box);
    }
    uint64_t total = folding_weight(folding, parent.fold.head);
    uint64_t called = total - MIN(fold_self(folding, parent.fold), total);
    struct box *box = &layout->boxes->list.items[index];
    box->crumbs_from = column_of(layout, offset);
    box->crumbs_to = column_of(layout, parent.offset + called);
}

void boxes_lay_out(struct boxes *boxes, const struct profile *profile,
                   const struct folding *folding, int width)
{
    uint64_t whole = folding_weight(folding, folding->top);
    struct layout layout = {boxes, profile, folding, whole ? width / (double)whole : 0};
    boxes->width = width;
    boxes->list.count = 0;
    boxes->levels.count = 0;
    map_clear(&boxes->box_of_node);
    add_box(&layout, (struct box){.fold = fold_at(folding, folding->top), .to = width});
    for (size_t index = 0; index < boxes->list.count; index++) {
        if (boxes->list.items[index].level == boxes->levels.count)
            VEC_PUSH(&boxes->levels, index);
        add_children(&layout, index);
    }
    VEC_PUSH(&boxes->levels, boxes->list.count);
    VEC_FREE(&layout.siblings);
    VEC_FREE(&layout.children);
}

size_t boxes_depth(const struct boxes *boxes)
{
    return boxes->levels.count - 1;
}

const struct box *boxes_find(const struct boxes *boxes, struct tree tree, node_id node)
{
    for (; node != 0; node = tree.nodes[node].parent) {
        uint32_t place = map_get(&boxes->box_of_node, node, 0);
        if (place != 0)
            return &boxes->list.items[place - 1];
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
    map_free(&boxes->box_of_node);
}
