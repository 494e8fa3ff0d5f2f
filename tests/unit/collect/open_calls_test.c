#include "collect/calls/open_calls.h"

#include "support/unit.h"

enum {
    FIRST = 1,
    OTHER,
    CALLER = 0x401234,
};

static struct call_place at(uint32_t function, uint64_t frame)
{
    return (struct call_place){function, .pid = 1, .tid = 2, .frame = frame};
}

static struct open_call *enter(struct open_calls *open, struct call_place place, uint64_t time)
{
    open_calls_enter(open, (struct open_call){place, .time = time, .return_address = CALLER});
    return open_calls_find(open, place);
}

/* The entry time of the call that ends, or 0. */
static uint64_t leave(struct open_calls *open, struct call_place place)
{
    struct open_call *call = open_calls_find(open, place);
    uint64_t time = call ? call->time : 0;
    if (call)
        open_calls_leave(open, call, 1);
    return time;
}

TEST(recursion_counts_once_even_across_a_call_that_was_left)
{
    struct open_calls open = {0};
    struct open_call *outer = enter(&open, at(FIRST, 900), 10);
    enter(&open, at(FIRST, 800), 20);
    struct open_call *inner = enter(&open, at(FIRST, 700), 30);
    assert_int_equal(inner->depth, 2);
    assert_int_equal(open_calls_leave(&open, inner, 5), 0);
    assert_int_equal(open_calls_leave(&open, outer, 50), 5);
    assert_int_equal(leave(&open, at(FIRST, 900)), 0);
    open_calls_free(&open);
}

TEST(a_call_that_was_left_gives_way_to_the_next_in_its_frame)
{
    struct open_calls open = {0};
    enter(&open, at(FIRST, 800), 10);
    enter(&open, at(OTHER, 700), 20);
    assert_int_equal(enter(&open, at(FIRST, 800), 30)->depth, 0);
    assert_int_equal(leave(&open, at(FIRST, 800)), 30);
    assert_int_equal(leave(&open, at(FIRST, 800)), 0);
    open_calls_free(&open);
}

TEST(calls_on_other_stacks_end_in_any_order_and_thread)
{
    struct open_calls open = {0};
    enter(&open, at(FIRST, 5000), 10);
    enter(&open, at(FIRST, 9000), 20);
    enter(&open, at(FIRST, 1000), 30);
    assert_int_equal(leave(&open, at(FIRST, 9000)), 20);
    assert_int_equal(leave(&open, (struct call_place){FIRST, 1, .tid = 3, .frame = 5000}), 10);
    assert_int_equal(leave(&open, (struct call_place){FIRST, 7, .tid = 7, .frame = 1000}), 0);
    assert_int_equal(leave(&open, at(FIRST, 1000)), 30);
    open_calls_free(&open);
}

TEST(only_a_tail_call_nests_in_the_same_frame)
{
    struct open_calls open = {0};
    struct open_call *first = enter(&open, at(FIRST, 900), 10);
    first->jumped_at = 1;
    assert_int_equal(open_calls_depth(&open, at(OTHER, 900), CALLER), 1);
    first->jumped_at = 0;
    assert_int_equal(open_calls_depth(&open, at(OTHER, 900), CALLER), 0);
    open_calls_free(&open);
}

TEST(kernel_calls_pair_without_frames)
{
    struct open_calls open = {0};
    enter(&open, at(FIRST, 900), 10);
    enter(&open, at(OTHER, 0), 20);
    enter(&open, at(OTHER, 0), 30);
    assert_int_equal(leave(&open, at(OTHER, 0)), 30);
    assert_int_equal(leave(&open, at(OTHER, 0)), 20);
    assert_int_equal(leave(&open, at(FIRST, 900)), 10);
    open_calls_free(&open);
}

TEST(a_thread_takes_its_calls_along_but_not_those_of_goroutines)
{
    struct open_calls open = {0};
    struct call_place go = {FIRST, .pid = 1, .tid = 2, .goroutine = 77, .frame = 900};
    enter(&open, at(FIRST, 900), 10);
    assert_int_equal(enter(&open, go, 20)->depth, 0);
    open_calls_forget_thread(&open, 2);
    assert_int_equal(leave(&open, at(FIRST, 900)), 0);
    assert_non_null(open_calls_find(&open, go));
    open_calls_forget_thread(&open, 1);
    assert_null(open_calls_find(&open, go));
    open_calls_free(&open);
}

TEST(calls_that_never_end_do_not_pile_up)
{
    struct open_calls open = {0};
    for (uint64_t frame = 1; frame <= 300000; frame++)
        enter(&open, at(FIRST, frame), frame);
    assert_true(open.calls.entries.count < 200000);
    assert_int_equal(leave(&open, at(FIRST, 299000)), 299000);
    open_calls_free(&open);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_counts_once_even_across_a_call_that_was_left),
        cmocka_unit_test(a_call_that_was_left_gives_way_to_the_next_in_its_frame),
        cmocka_unit_test(calls_on_other_stacks_end_in_any_order_and_thread),
        cmocka_unit_test(only_a_tail_call_nests_in_the_same_frame),
        cmocka_unit_test(kernel_calls_pair_without_frames),
        cmocka_unit_test(a_thread_takes_its_calls_along_but_not_those_of_goroutines),
        cmocka_unit_test(calls_that_never_end_do_not_pile_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
