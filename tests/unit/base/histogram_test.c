#include "base/histogram.h"

#include "support/unit.h"

TEST(buckets_tile_all_values)
{
    assert_int_equal(histogram_low(0), 0);
    for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        assert_int_equal(histogram_bucket(histogram_low(bucket)), bucket);
        assert_int_equal(histogram_bucket(histogram_high(bucket)), bucket);
        assert_true(histogram_high(bucket) - histogram_low(bucket) <= histogram_low(bucket) / 32);
        if (bucket > 0)
            assert_int_equal(histogram_low(bucket), histogram_high(bucket - 1) + 1);
    }
    assert_int_equal(histogram_high(HISTOGRAM_BUCKETS - 1), UINT64_MAX);
}

TEST(bucket_numbers_stay_as_recordings_have_them)
{
    assert_int_equal(histogram_bucket(63), 63);
    assert_int_equal(histogram_bucket(1000), 190);
    assert_int_equal(histogram_bucket(2000000), 541);
}

TEST(percentiles_are_by_nearest_rank)
{
    struct histogram histogram = {0};
    assert_int_equal(histogram_percentile(&histogram, 50, 0), 0);
    for (uint64_t i = 1; i <= 1000; i++)
        histogram_add(&histogram, histogram_bucket(1000 * i), 1);
    assert_in_range(histogram_percentile(&histogram, 50, 1000000), 492000, 508000);
    assert_in_range(histogram_percentile(&histogram, 99, 1000000), 974000, 1000000);
    assert_in_range(histogram_percentile(&histogram, 0, 1000000), 984, 1016);
    assert_int_equal(histogram_percentile(&histogram, 100, 1000000), 1000000);
    histogram_free(&histogram);
}

TEST(bars_run_from_the_first_value_to_the_last)
{
    struct histogram histogram = {0};
    histogram_add(&histogram, histogram_bucket(1024), 2);
    histogram_add(&histogram, histogram_bucket(2047), 3);
    histogram_add(&histogram, histogram_bucket(5000), 1);
    struct histogram_bar bars[HISTOGRAM_OCTAVES];
    const struct histogram_bar expected[] = {{1024, 2047, 5}, {2048, 4095, 0}, {4096, 8191, 1}};
    assert_int_equal(histogram_bars(&histogram, bars), 3);
    assert_memory_equal(bars, expected, sizeof expected);
    histogram_free(&histogram);
}

TEST(hostile_tallies_saturate)
{
    struct histogram histogram = {0};
    histogram_add(&histogram, 0, UINT64_MAX);
    histogram_add(&histogram, UINT32_MAX, 5);
    struct histogram_bar bars[HISTOGRAM_OCTAVES];
    assert_int_equal(histogram.count, UINT64_MAX);
    assert_int_equal(histogram_bars(&histogram, bars), HISTOGRAM_OCTAVES);
    assert_int_equal(bars[HISTOGRAM_OCTAVES - 1].count, 5);
    histogram_free(&histogram);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_tile_all_values),
        cmocka_unit_test(bucket_numbers_stay_as_recordings_have_them),
        cmocka_unit_test(percentiles_are_by_nearest_rank),
        cmocka_unit_test(bars_run_from_the_first_value_to_the_last),
        cmocka_unit_test(hostile_tallies_saturate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
