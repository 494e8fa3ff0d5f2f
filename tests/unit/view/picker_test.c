#include "support/unit.h"
#include "view/picker.h"

static void type(struct picker *picker, const char *keys)
{
    for (; *keys; keys++)
        picker_press(picker, (struct keystroke){(unsigned char)*keys});
}

static struct process_list three_processes(void)
{
    struct process_list list = {0};
    VEC_PUSH(&list.entries,
             (struct process_entry){10, "busy", "./busy", "me", .is_permitted = true});
    VEC_PUSH(&list.entries,
             (struct process_entry){20, "py", "py Job.py", "me", .is_permitted = true});
    VEC_PUSH(&list.entries, (struct process_entry){30, "init", "/sbin/init", "root"});
    return list;
}

TEST(the_cursor_stays_on_its_process_when_the_order_changes)
{
    struct process_list list = three_processes();
    const struct keymap keymap = {0};
    struct picker picker = {.keymap = &keymap};
    picker_update(&picker, &list);
    picker_press(&picker, (struct keystroke){PRESS_DOWN});
    struct process_entry first = list.entries.items[0];
    list.entries.items[0] = list.entries.items[1];
    list.entries.items[1] = first;
    picker_update(&picker, &list);
    type(&picker, "\r");
    assert_int_equal(picker.chosen, 20);
    picker_free(&picker);
    process_list_free(&list);
}

TEST(the_filter_searches_commands_and_a_foreign_process_is_refused)
{
    struct process_list list = three_processes();
    const struct keymap keymap = {0};
    struct picker picker = {.keymap = &keymap};
    picker_update(&picker, &list);
    type(&picker, "/sbin\r");
    assert_true(picker.refused && !picker.done);
    type(&picker, "\033/job\r");
    assert_int_equal(picker.chosen, 20);
    picker_free(&picker);
    process_list_free(&list);
}

TEST(processes_that_can_be_profiled_come_first)
{
    struct process_list list = three_processes();
    list.entries.items[0].is_permitted = false;
    const struct keymap keymap = {0};
    struct picker picker = {.keymap = &keymap};
    picker_update(&picker, &list);
    type(&picker, "\r");
    assert_int_equal(picker.chosen, 20);
    assert_int_equal(picker.rows.count, 3);
    picker_free(&picker);
    process_list_free(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cursor_stays_on_its_process_when_the_order_changes),
        cmocka_unit_test(the_filter_searches_commands_and_a_foreign_process_is_refused),
        cmocka_unit_test(processes_that_can_be_profiled_come_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
