/* The icicle of a random profile, at any width and zoom, is a true picture of its tree. */
#include "support/unit.h"
#include "support/worlds.h"
#include "view/views/boxes.h"

#include <math.h>

static double columns_due(const struct boxes *boxes, struct tree tree, node_id node)
{
    uint64_t whole = tree.nodes[boxes->list.items[0].node].cost.total;
    return boxes->width * (double)tree.nodes[node].cost.total / (double)whole;
}

static void check_box(const struct boxes *boxes, struct tree tree, const struct box *box)
{
    assert_true(fabs(box->to - box->from - columns_due(boxes, tree, box->node)) <= 1);
    assert_ptr_equal(boxes_find(boxes, tree, box->node), box);
    for (int column = box->from; column < box->to; column++) {
        assert_ptr_equal(boxes_at(boxes, box->level, column), box);
        if (box->level > 0)
            assert_int_equal(boxes_at(boxes, box->level - 1, column)->node,
                             tree.nodes[box->node].parent);
    }
    for (node_id child = tree.nodes[box->node].first_child; child != 0;
         child = tree.nodes[child].next_sibling) {
        if (columns_due(boxes, tree, child) > 1.001)
            assert_int_equal(boxes_find(boxes, tree, child)->node, child);
    }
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
            boxes_lay_out(&boxes, world.feeding.profile, tree, top,
                          1 + (int)world_draw(&world, 300));
            VEC_EACH (box, &boxes.list)
                check_box(&boxes, tree, box);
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
