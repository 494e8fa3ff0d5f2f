#include "ingest/calls_open.h"

#include "support/unit.h"

enum {
    FIRST = 1,
    OTHER,
    CALLER = 0x401234,
    TRAMPOLINE = 0x7fffe000,
};

static void enter(struct calling_thread *thread, uint32_t function, uint64_t time, uint64_t frame,
                  uint64_t return_address)
{
    struct open_call call = {function, .time = time, .frame = frame,
                             .return_address = return_address};
    open_calls_settle(thread, &call);
    open_calls_enter(thread, call, true);
}

/* The entry time of the call that returns, or 0. */
static uint64_t leave(struct calling_thread *thread, uint32_t function, uint64_t sp)
{
    struct open_call call = {0};
    return open_calls_leave(thread, function, sp, &call) ? call.time : 0;
}

TEST(recursion_pairs_from_the_inside)
{
    struct open_calls open = {0};
    struct calling_thread *thread = open_calls_thread(&open, 1);
    enter(thread, FIRST, 10, 900, CALLER);
    enter(thread, FIRST, 20, 800, CALLER);
    assert_int_equal(leave(thread, FIRST, 800), 20);
    open_calls_note_recursion(thread, FIRST, 5);
    assert_int_equal(thread->calls.items[0].recursive, 5);
    assert_int_equal(leave(thread, FIRST, 900), 10);
    assert_int_equal(leave(thread, FIRST, 900), 0);
    open_calls_free(&open);
}

TEST(calls_that_a_jump_left_are_never_paired)
{
    struct open_calls open = {0};
    struct calling_thread *thread = open_calls_thread(&open, 1);
    enter(thread, FIRST, 10, 900, CALLER);
    enter(thread, FIRST, 20, 800, CALLER);
    enter(thread, OTHER, 30, 700, CALLER);
    assert_int_equal(leave(thread, FIRST, 900), 10);
    enter(thread, OTHER, 40, 700, CALLER);
    enter(thread, OTHER, 50, 700, CALLER);
    assert_int_equal(thread->calls.count, 1);
    assert_int_equal(leave(thread, OTHER, 700), 50);
    open_calls_free(&open);
}

TEST(tail_calls_share_a_frame_and_its_return_address)
{
    struct open_calls open = {0};
    struct calling_thread *thread = open_calls_thread(&open, 1);
    enter(thread, FIRST, 10, 900, CALLER);
    enter(thread, OTHER, 20, 900, TRAMPOLINE);
    enter(thread, FIRST, 30, 900, TRAMPOLINE);
    assert_int_equal(VEC_LAST(&thread->calls).return_address, CALLER);
    assert_int_equal(open_calls_return_address(&open, 1, 900), CALLER);
    assert_int_equal(open_calls_return_address(&open, 1, 800), 0);
    assert_int_equal(leave(thread, FIRST, 900), 30);
    assert_int_equal(leave(thread, OTHER, 900), 20);
    assert_int_equal(leave(thread, FIRST, 900), 10);
    open_calls_free(&open);
}

TEST(kernel_calls_pair_without_frames)
{
    struct open_calls open = {0};
    struct calling_thread *thread = open_calls_thread(&open, 1);
    enter(thread, FIRST, 10, 900, CALLER);
    enter(thread, OTHER, 20, 0, 0);
    enter(thread, OTHER, 30, 0, 0);
    assert_int_equal(leave(thread, OTHER, 0), 30);
    assert_int_equal(leave(thread, OTHER, 0), 20);
    assert_int_equal(leave(thread, FIRST, 900), 10);
    open_calls_free(&open);
}

TEST(threads_stay_apart_when_others_exit)
{
    struct open_calls open = {0};
    for (uint32_t tid = 1; tid <= 3; tid++)
        enter(open_calls_thread(&open, tid), FIRST, tid, 900, CALLER);
    open_calls_forget(&open, 1);
    assert_int_equal(leave(open_calls_thread(&open, 3), FIRST, 900), 3);
    assert_int_equal(leave(open_calls_thread(&open, 2), FIRST, 900), 2);
    assert_int_equal(leave(open_calls_thread(&open, 1), FIRST, 900), 0);
    open_calls_free(&open);
}

/* The entry time of the call that a thread in the kernel's page is passing through, or 0. */
static uint64_t passage(const struct open_calls *open, uint64_t sp)
{
    const struct open_call *call = open_calls_in_passage(open, 1, sp);
    return call ? call->time : 0;
}

TEST(a_thread_in_the_kernels_page_belongs_to_the_one_call_that_fits)
{
    struct open_calls open = {0};
    assert_int_equal(passage(&open, 900), 0);
    struct calling_thread *thread = open_calls_thread(&open, 1);
    enter(thread, FIRST, 10, 900, CALLER);
    enter(thread, OTHER, 20, 800, CALLER);
    assert_int_equal(passage(&open, 500), 20);
    assert_int_equal(leave(thread, OTHER, 800), 20);
    assert_int_equal(passage(&open, 500), 0);
    assert_int_equal(passage(&open, 776), 20);
    assert_int_equal(passage(&open, 876), 10);
    open_calls_clear(thread);
    assert_int_equal(passage(&open, 776), 0);
    open_calls_free(&open);
}

TEST(of_two_returns_that_both_fit_neither_is_chosen)
{
    struct open_calls open = {0};
    struct calling_thread *thread = open_calls_thread(&open, 1);
    enter(thread, FIRST, 10, 900, CALLER);
    enter(thread, FIRST, 20, 884, CALLER);
    assert_int_equal(leave(thread, FIRST, 884), 20);
    assert_int_equal(passage(&open, 876), 0);
    assert_int_equal(passage(&open, 860), 20);
    open_calls_free(&open);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_pairs_from_the_inside),
        cmocka_unit_test(calls_that_a_jump_left_are_never_paired),
        cmocka_unit_test(tail_calls_share_a_frame_and_its_return_address),
        cmocka_unit_test(kernel_calls_pair_without_frames),
        cmocka_unit_test(threads_stay_apart_when_others_exit),
        cmocka_unit_test(a_thread_in_the_kernels_page_belongs_to_the_one_call_that_fits),
        cmocka_unit_test(of_two_returns_that_both_fit_neither_is_chosen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
