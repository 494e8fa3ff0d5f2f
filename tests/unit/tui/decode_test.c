#include "base/attributes.h"
#include "support/unit.h"
#include "tui/decode.h"

#include <string.h>

static struct keystroke decode_whole(const char *bytes)
{
    struct keystroke stroke;
    for (size_t size = 1; size < strlen(bytes); size++)
        assert_int_equal(decode_keystroke(bytes, size, false, &stroke), 0);
    assert_int_equal(decode_keystroke(bytes, strlen(bytes), false, &stroke), strlen(bytes));
    return stroke;
}

TEST(every_common_encoding_is_known_and_the_rest_is_swallowed)
{
    static const struct {
        const char *bytes;
        key_code key;
    } cases[] = {
        {"q", 'q'},
        {"\n", PRESS_ENTER},
        {"\b", PRESS_BACKSPACE},
        {"語", 0x8a9e},
        {"\033[A", PRESS_UP},
        {"\033OA", PRESS_UP},
        {"\033[H", PRESS_HOME},
        {"\033[1~", PRESS_HOME},
        {"\033[7~", PRESS_HOME},
        {"\033[6;5~", PRESS_PAGE_DOWN},
        {"\033[1;2C", PRESS_SHIFT_RIGHT},
        {"\033[Z", PRESS_SHIFT_TAB},
        {"\033\t", PRESS_SHIFT_TAB},
        {"\033[[A", PRESS_F1},
        {"\033[24~", PRESS_F12},
        {"\033[3~", PRESS_NONE},
        {"\033[99999999999999999999~", PRESS_NONE},
        {"\033[I", PRESS_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(decode_whole(cases[i].bytes).key, cases[i].key);
}

TEST(both_mouse_encodings_count_from_zero)
{
    struct keystroke stroke = decode_whole("\033[<0;300;7M");
    assert_true(stroke.key == PRESS_CLICK && stroke.x == 299 && stroke.y == 6);
    stroke = decode_whole("\033[M !\"");
    assert_true(stroke.key == PRESS_CLICK && stroke.x == 0 && stroke.y == 1);
    assert_int_equal(decode_whole("\033[<0;1;1m").key, PRESS_RELEASE);
    assert_int_equal(decode_whole("\033[<32;1;1M").key, PRESS_DRAG);
    assert_int_equal(decode_whole("\033[<65;1;1M").key, PRESS_WHEEL_DOWN);
}

TEST(escape_stands_alone_after_a_pause_or_before_a_letter)
{
    struct keystroke stroke;
    assert_int_equal(decode_keystroke("\033", 1, true, &stroke), 1);
    assert_int_equal(stroke.key, PRESS_ESCAPE);
    assert_int_equal(decode_keystroke("\033q", 2, false, &stroke), 1);
    assert_int_equal(stroke.key, PRESS_ESCAPE);
}

TEST(any_bytes_are_used_up)
{
    static const char alphabet[] = "\033\033[[O<;1M~\xe8\xaa\xff";
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char bytes[8];
        size_t size = 1 + random_below(&seed, sizeof bytes);
        for (size_t i = 0; i < size; i++)
            bytes[i] = alphabet[random_below(&seed, sizeof alphabet)];
        struct keystroke stroke;
        assert_in_range(decode_keystroke(bytes, size, true, &stroke), 1, size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_common_encoding_is_known_and_the_rest_is_swallowed),
        cmocka_unit_test(both_mouse_encodings_count_from_zero),
        cmocka_unit_test(escape_stands_alone_after_a_pause_or_before_a_letter),
        cmocka_unit_test(any_bytes_are_used_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
