#include "support/unit.h"

#include "base/text.h"
#include "base/units.h"

static void assert_made_safe(const char *text, const char *expected)
{
    struct buffer safe = {0};
    text_add_safe(&safe, text);
    assert_string_equal(buffer_text(&safe), expected);
    buffer_free(&safe);
}

TEST(ordinary_text_is_left_alone)
{
    assert_made_safe("naïve<関数>::🔥", "naïve<関数>::🔥");
}

TEST(controls_and_direction_overrides_become_question_marks)
{
    assert_made_safe("a\033[2J\n\x7f", "a?[2J??");
    assert_made_safe("\xc2\x9b|\xe2\x80\xa8", "?|?");
    assert_false(text_is_harmless(0x202e));
}

TEST(malformed_utf8_becomes_question_marks)
{
    assert_made_safe("\xc0\xaf", "??");           /* overlong */
    assert_made_safe("\xed\xa0\x80", "???");      /* a surrogate */
    assert_made_safe("\xf4\x90\x80\x80", "????"); /* past the last character */
    assert_made_safe("x\xe2\x82", "x??");         /* cut short */
}

TEST(numbers_must_be_whole_and_fit)
{
    uint64_t value;
    assert_true(text_to_u64("010", &value) && value == 10);
    assert_true(text_to_u64("0x10", &value) && value == 16);
    static const char *const bad[] = {"", "-1", " 1", "1x", "0x", "18446744073709551616"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_to_u64(bad[i], &value));
}

TEST(lists_match_whole_words)
{
    assert_true(text_list_has("ab,c", "c"));
    assert_false(text_list_has("ab,c", "a"));
    assert_int_equal(text_distance("kitten", "sitting"), 3);
}

TEST(units_keep_three_digits_across_boundaries)
{
    assert_string_equal(units_time(999).text, "999 ns");
    assert_string_equal(units_time(999600).text, "1.00 ms");
    assert_string_equal(units_time(12800000000).text, "12.8 s");
    assert_string_equal(units_scaled(26104).text, "26.1k");
    assert_string_equal(units_bytes(1572864).text, "1.50 MiB");
    assert_string_equal(units_count(1234567).text, "1,234,567");
    assert_string_equal(units_decimal(1050, 3).text, "1.05");
    assert_string_equal(units_decimal(0, 3).text, "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_text_is_left_alone),
        cmocka_unit_test(controls_and_direction_overrides_become_question_marks),
        cmocka_unit_test(malformed_utf8_becomes_question_marks),
        cmocka_unit_test(numbers_must_be_whole_and_fit),
        cmocka_unit_test(lists_match_whole_words),
        cmocka_unit_test(units_keep_three_digits_across_boundaries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
