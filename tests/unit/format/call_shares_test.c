#include "format/gprof/call_shares.h"

#include "base/alloc.h"
#include "support/unit.h"

static uint64_t cost_of(const struct call_arc *arcs, uint32_t caller, uint32_t callee)
{
    while (arcs->caller != caller || arcs->callee != callee)
        arcs++;
    return (uint64_t)arcs->cost;
}

TEST(callers_share_a_callee_by_their_calls_and_a_cycle_counts_as_one)
{
    enum {
        MAIN,
        PING,
        PONG,
        LEAF
    };
    const double self[] = {1, 10, 20, 400};
    struct call_arc arcs[] = {
        {PONG, LEAF, 1}, {MAIN, LEAF, 3}, {PING, PONG, 5}, {PONG, PING, 4}, {MAIN, PING, 1},
    };
    call_shares_estimate(self, COUNT_OF(self), arcs, COUNT_OF(arcs));
    assert_int_equal(cost_of(arcs, MAIN, LEAF), 300);
    assert_int_equal(cost_of(arcs, PONG, LEAF), 100);
    assert_int_equal(cost_of(arcs, MAIN, PING), 130);
    assert_int_equal(cost_of(arcs, PING, PONG), 0);
}

TEST(a_very_long_chain_needs_no_deep_stack)
{
    enum {
        LENGTH = 300000
    };
    double *self = xcalloc(LENGTH + 1, sizeof *self);
    struct call_arc *arcs = xcalloc(LENGTH, sizeof *arcs);
    for (uint32_t i = 0; i < LENGTH; i++) {
        arcs[i] = (struct call_arc){i, i + 1, 1};
        self[i + 1] = 1;
    }
    call_shares_estimate(self, LENGTH + 1, arcs, LENGTH);
    assert_int_equal(cost_of(arcs, 0, 1), LENGTH);
    free(self);
    free(arcs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_share_a_callee_by_their_calls_and_a_cycle_counts_as_one),
        cmocka_unit_test(a_very_long_chain_needs_no_deep_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
