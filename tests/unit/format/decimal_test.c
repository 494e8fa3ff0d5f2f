#include "format/io/decimal.h"

#include "support/unit.h"

static void assert_parses(const char *text, int shift, uint64_t whole, uint32_t billionths)
{
    struct decimal value;
    assert_true(decimal_parse(span_of(text), shift, &value));
    assert_int_equal(value.whole, whole);
    assert_int_equal(value.billionths, billionths);
}

TEST(numbers_are_exact_to_nine_places)
{
    assert_parses("18446744073709551615", 0, UINT64_MAX, 0);
    assert_parses("0.1", 0, 0, 100000000);
    assert_parses("1.5E+3", 0, 1500, 0);
    assert_parses("25e-4", 3, 2, 500000000);
    assert_parses("0.99999999951", 0, 1, 0);
    assert_parses("1e-300", 0, 0, 0);
}

TEST(other_text_is_refused)
{
    const char *texts[] = {"",   ".",    "-1",  "1.2.3", "e5",
                           "1e", "0x10", "1,5", "1e20",  "18446744073709551616"};
    struct decimal value;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(decimal_parse(span_of(texts[i]), 0, &value));
}

TEST(sums_carry_and_differences_stop_at_zero)
{
    struct decimal sum = {1, 600000000};
    assert_true(decimal_add(&sum, (struct decimal){2, 500000000}));
    assert_int_equal(decimal_scaled(sum, 1), 41);
    assert_int_equal(decimal_scaled(decimal_subtract(sum, (struct decimal){1, 200000000}), 1), 29);
    assert_int_equal(decimal_scaled(decimal_subtract(sum, (struct decimal){4, 200000000}), 1), 0);
    assert_false(decimal_add(&sum, (struct decimal){UINT64_MAX - 4, 900000000}));
}

TEST(places_give_way_to_large_totals)
{
    assert_int_equal(decimal_places((struct decimal){7, 125000000}), 3);
    assert_int_equal(decimal_places_that_fit((struct decimal){1000}, 9), 9);
    assert_int_equal(decimal_places_that_fit((struct decimal){power_of_ten(16)}, 9), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_exact_to_nine_places),
        cmocka_unit_test(other_text_is_refused),
        cmocka_unit_test(sums_carry_and_differences_stop_at_zero),
        cmocka_unit_test(places_give_way_to_large_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
