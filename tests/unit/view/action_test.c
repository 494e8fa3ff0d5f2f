#include "support/unit.h"
#include "view/widgets/action.h"

TEST(every_action_has_keys_of_its_own_that_can_be_named)
{
    const struct keymap plain = {0};
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const struct action_info *info = action_info(action);
        assert_true(info->name && info->help && info->keys[0]);
        for (size_t i = 0; i < COUNT_OF(info->keys) && info->keys[i]; i++) {
            assert_int_equal(keymap_action(&plain, info->keys[i]), action);
            assert_int_equal(key_from_name(key_name(info->keys[i]).text), info->keys[i]);
        }
    }
}

TEST(vi_keys_leave_another_key_for_what_they_displace)
{
    struct keymap keymap = {0};
    keymap_use_vi(&keymap);
    assert_int_equal(keymap_action(&keymap, 'k'), ACTION_UP);
    assert_string_equal(keymap_keys(&keymap, ACTION_KERNEL).text, "K");
    assert_string_equal(keymap_keys(&keymap, ACTION_HELP).text, "? F1");
    keymap_free(&keymap);
}

TEST(bindings_add_replace_and_free_keys)
{
    struct keymap keymap = {0};
    struct error error = {0};
    assert_true(keymap_bind(&keymap, "f10=quit", &error));
    assert_true(keymap_bind(&keymap, "q=none", &error));
    assert_true(keymap_bind(&keymap, "==zero", &error));
    assert_string_equal(keymap_keys(&keymap, ACTION_QUIT).text, "F10");
    assert_int_equal(keymap_action(&keymap, '='), ACTION_ZERO);
    assert_false(keymap_bind(&keymap, "x=snapshoot", &error));
    assert_contains(error.text, "did you mean snapshot?");
    assert_false(keymap_bind(&keymap, "Hyper=quit", &error));
    assert_contains(error.text, "unknown key");
    keymap_free(&keymap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_action_has_keys_of_its_own_that_can_be_named),
        cmocka_unit_test(vi_keys_leave_another_key_for_what_they_displace),
        cmocka_unit_test(bindings_add_replace_and_free_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
