#include "support/unit.h"

#include "base/containers/buffer.h"
#include "base/containers/intern.h"
#include "base/cursor.h"

#include <stdio.h>

TEST(map_agrees_with_an_array_through_puts_and_removals)
{
    enum {
        KEYS = 300,
        TAGS = 3,
        STEPS = 50000
    };
    uint32_t expected[KEYS][TAGS] = {0};
    struct map map = {0};
    uint64_t seed = 1;
    size_t count = 0;
    for (int step = 0; step < STEPS; step++) {
        uint64_t key = random_below(&seed, KEYS);
        uint32_t tag = (uint32_t)random_below(&seed, TAGS);
        assert_int_equal(map_get(&map, key, tag), expected[key][tag]);
        uint32_t value = (uint32_t)random_below(&seed, 3);
        if (value == 0)
            map_remove(&map, key, tag);
        else
            map_put(&map, key, tag, value);
        count = count + (value != 0) - (expected[key][tag] != 0);
        expected[key][tag] = value;
        assert_int_equal(map.count, count);
    }
    map_free(&map);
}

TEST(interned_strings_keep_their_ids_and_places)
{
    struct intern table = {0};
    const char *first = intern_string(&table, "");
    for (uint32_t round = 0; round < 2; round++) {
        for (uint32_t i = 2; i < 5000; i++) {
            char name[32];
            int length = snprintf(name, sizeof name, "function_%u", i);
            assert_int_equal(intern_add(&table, name, (size_t)length), i);
            assert_string_equal(intern_text(&table, i), name);
        }
    }
    assert_ptr_equal(intern_string(&table, ""), first);
    assert_int_equal(intern_find(&table, "function_", 9), 0);
    intern_free(&table);
}

TEST(extending_a_vector_zeroes_only_the_new_items)
{
    VEC(int) numbers = {0};
    VEC_PUSH(&numbers, 7);
    VEC_PUSH(&numbers, 8);
    numbers.count = 1;
    VEC_EXTEND(&numbers, 100);
    int sum = 0;
    VEC_EACH (number, &numbers)
        sum += *number;
    assert_int_equal(sum, 7);
    assert_int_equal(numbers.count, 100);
    VEC_FREE(&numbers);
}

TEST(a_buffer_grows_to_fit_formatted_text)
{
    struct buffer text = {0};
    buffer_printf(&text, "%0300d", 5);
    buffer_consume(&text, 298);
    buffer_add_text(&text, "!");
    assert_string_equal(buffer_text(&text), "05!");
    buffer_free(&text);
}

TEST(a_cursor_reads_either_byte_order)
{
    struct cursor cursor = cursor_over("\x01\x02\x01\x02\x03\x04", 6);
    cursor_set_big_endian(&cursor, false);
    assert_int_equal(cursor_u16(&cursor), 0x0201);
    cursor_set_big_endian(&cursor, true);
    assert_int_equal(cursor_u32(&cursor), 0x01020304);
    assert_false(cursor.failed);
}

TEST(a_cursor_stays_failed_after_an_overrun)
{
    struct cursor cursor = cursor_over("abc", 3);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);

    cursor = cursor_over("abc", 3);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);

    cursor = cursor_over("abc", 3);
    assert_true(cursor_slice(&cursor, UINT64_MAX).failed);
}

TEST(variable_length_integers_cover_the_whole_range)
{
    struct buffer bytes = {0};
    buffer_add_uleb(&bytes, UINT64_MAX);
    buffer_add(&bytes, "\x80\x7f\x3f", 3);
    struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
    assert_true(cursor_uleb(&cursor) == UINT64_MAX);
    assert_true(cursor_sleb(&cursor) == -128);
    assert_true(cursor_sleb(&cursor) == 63);
    assert_false(cursor.failed);
    buffer_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array_through_puts_and_removals),
        cmocka_unit_test(interned_strings_keep_their_ids_and_places),
        cmocka_unit_test(extending_a_vector_zeroes_only_the_new_items),
        cmocka_unit_test(a_buffer_grows_to_fit_formatted_text),
        cmocka_unit_test(a_cursor_reads_either_byte_order),
        cmocka_unit_test(a_cursor_stays_failed_after_an_overrun),
        cmocka_unit_test(variable_length_integers_cover_the_whole_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
