#include "perf/counter_set.h"

#include "support/unit.h"

static const struct counter_reading start = {0};

TEST(a_counter_that_ran_throughout_is_exact)
{
    struct counter_value value = {0};
    counter_value_add(&value, start, (struct counter_reading){UINT64_MAX - 1, 900, 900});
    assert_int_equal(value.sum.value, UINT64_MAX - 1);
    assert_true(counter_running_share(&value) == 1);
}

TEST(a_shared_counter_is_scaled_to_the_time_enabled)
{
    struct counter_value value = {0};
    counter_value_add(&value, start, (struct counter_reading){1000, 400, 100});
    assert_int_equal(value.state, COUNTER_COUNTED);
    assert_int_equal(value.sum.value, 4000);
    assert_true(counter_running_share(&value) == 0.25);
}

TEST(each_cpu_and_interval_is_scaled_by_its_own_share)
{
    struct counter_value value = {0};
    counter_value_add(&value, (struct counter_reading){500, 100, 100},
                      (struct counter_reading){1500, 200, 150});
    counter_value_add(&value, start, (struct counter_reading){10, 100, 100});
    assert_int_equal(value.sum.value, 2010);
    assert_true(counter_running_share(&value) == 0.75);
}

TEST(never_scheduled_differs_from_never_needed)
{
    struct counter_value crowded = {0};
    counter_value_add(&crowded, start, (struct counter_reading){0, 100, 0});
    assert_int_equal(crowded.state, COUNTER_NOT_COUNTED);
    assert_true(counter_running_share(&crowded) == 0);

    struct counter_value asleep = {0};
    counter_value_add(&asleep, start, start);
    assert_int_equal(asleep.state, COUNTER_COUNTED);
    assert_true(counter_running_share(&asleep) == 1);
}

TEST(large_counts_do_not_wrap)
{
    struct counter_value value = {0};
    counter_value_add(&value, start, (struct counter_reading){1ULL << 50, 1ULL << 42, 1ULL << 40});
    assert_int_equal(value.sum.value, 1ULL << 52);
    counter_value_add(&value, start, (struct counter_reading){1ULL << 63, 1000, 1});
    assert_int_equal(value.sum.value, UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_that_ran_throughout_is_exact),
        cmocka_unit_test(a_shared_counter_is_scaled_to_the_time_enabled),
        cmocka_unit_test(each_cpu_and_interval_is_scaled_by_its_own_share),
        cmocka_unit_test(never_scheduled_differs_from_never_needed),
        cmocka_unit_test(large_counts_do_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
