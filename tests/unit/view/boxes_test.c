/* The icicle of a random profile, at any width and zoom, is a true picture of its tree. */
#include "support/unit.h"
#include "support/worlds.h"
#include "view/views/boxes.h"

#include <math.h>

static double columns_due(const struct boxes *boxes, struct tree tree, node_id node)
{
    uint64_t whole = tree.nodes[boxes->list.items[0].fold.head].cost.total;
    return boxes->width * (double)tree.nodes[node].cost.total / (double)whole;
}

static void check_box(const struct boxes *boxes, const struct folding *folding,
                      const struct box *box)
{
    struct tree tree = folding->tree;
    node_id head = box->fold.head;
    assert_true(fabs(box->to - box->from - columns_due(boxes, tree, head)) <= 1);
    assert_ptr_equal(boxes_find(boxes, tree, head), box);
    assert_ptr_equal(boxes_find(boxes, tree, box->fold.tail), box);
    for (int column = box->from; column < box->to; column++) {
        assert_ptr_equal(boxes_at(boxes, box->level, column), box);
        if (box->level > 0)
            assert_true(fold_holds(folding, boxes_at(boxes, box->level - 1, column)->fold,
                                   tree.nodes[head].parent));
    }
    weighed_nodes children = {0};
    fold_children(folding, box->fold, 0, &children);
    uint64_t sum = fold_self(folding, box->fold);
    VEC_EACH (child, &children) {
        sum += child->weight;
        if (columns_due(boxes, tree, child->node) > 1.001)
            assert_int_equal(boxes_find(boxes, tree, child->node)->fold.head, child->node);
    }
    assert_int_equal(sum, tree.nodes[head].cost.total);
    VEC_FREE(&children);
}

TEST(each_box_lies_under_its_caller_and_is_as_wide_as_its_share)
{
    struct boxes boxes = {0};
    for (uint64_t round = 0; round < random_rounds(100); round++) {
        struct world world = world_new(round);
        world_grow(&world, 1 + world_draw(&world, 200));
        bool is_empty = feeding_ask(&world.feeding, world_draw_query(&world))->weight == 0;
        struct tree tree =
            (round % 2 ? analysis_inverted_tree : analysis_tree)(world.feeding.analysis);
        for (int zooms = 0; zooms < 4 && !is_empty; zooms++) {
            node_id top = zooms == 0 ? 0 : world_draw(&world, (uint32_t)tree.count);
            struct folding folding = {tree, NULL, top, zooms % 2 ? NULL : world.feeding.analysis};
            boxes_lay_out(&boxes, world.feeding.profile, &folding,
                          1 + (int)world_draw(&world, 300));
            VEC_EACH (box, &boxes.list)
                check_box(&boxes, &folding, box);
        }
        feeding_end(&world.feeding);
    }
    boxes_free(&boxes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_box_lies_under_its_caller_and_is_as_wide_as_its_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
