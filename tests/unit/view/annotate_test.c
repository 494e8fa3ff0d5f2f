#include "support/unit.h"

#include "support/screens.h"

static const char LINES[] = "main@m.c:3;walk@w.c:10 50\n"
                            "main@m.c:3;walk@w.c:12;step@s.c:7 30\n"
                            "main@m.c:3;walk@w.c:14 20\n";

TEST(it_opens_on_the_hottest_line_and_steps_to_cooler_ones)
{
    struct test_screen *test = test_screen_new(LINES, TEST_OFFLINE, NULL);
    test_screen_press(test, "a");
    assert_shows(test, "source not found: w.c");
    assert_shows(test, ">  50.0%  50.0%     10");
    test_screen_press(test, "n");
    assert_shows(test, ">         30.0%     12");
    test_screen_press(test, "n n");
    assert_shows(test, ">  50.0%  50.0%     10");
    test_screen_free(test);
}

TEST(a_followed_call_is_undone_before_the_view_is_left)
{
    struct test_screen *test = test_screen_new(LINES, TEST_OFFLINE, NULL);
    test_screen_press(test, "a Enter");
    assert_shows(test, "no jump here");
    test_screen_press(test, "n Enter");
    assert_shows(test, "Source of step");
    test_screen_press(test, "Esc");
    assert_shows(test, ">         30.0%     12");
    test_screen_press(test, "Esc");
    assert_shows(test, "[1 Table]");
    test_screen_free(test);
}

TEST(the_cursor_keeps_its_line_while_samples_arrive)
{
    struct test_screen *test = test_screen_new(LINES, TEST_LIVE, NULL);
    test_screen_press(test, "a");
    test_screen_feed(test, "main@m.c:3;walk@w.c:5 100\n");
    assert_shows(test, ">  25.0%  25.0%     10");
    test_screen_free(test);
}

TEST(a_recursive_call_is_not_the_hottest_line)
{
    struct test_screen *test = test_screen_new(
        "walk@w.c:12;walk@w.c:10 70\nwalk@w.c:12;walk@w.c:14 30\n", TEST_OFFLINE, NULL);
    test_screen_press(test, "a");
    assert_shows(test, ">  70.0%  70.0%     10");
    test_screen_free(test);
}

TEST(a_closure_is_charged_to_its_own_line)
{
    struct test_screen *test = test_screen_new(
        "score@w.rs:27;sum@iter.rs:3;score::{closure#0}@w.rs:23;contains@slice.rs:9 70\n"
        "score@w.rs:27;sum@iter.rs:3 20\n"
        "score@w.rs:29;sum@iter.rs:3;score_all::{closure#0}@w.rs:40 10\n",
        TEST_OFFLINE, NULL);
    test_screen_press(test, "/ ^score$ Enter a");
    assert_shows(test, ">         70.0%     23");
    assert_shows(test, "20.0%     27");
    assert_shows(test, "10.0%     29");
    test_screen_free(test);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_opens_on_the_hottest_line_and_steps_to_cooler_ones),
        cmocka_unit_test(a_followed_call_is_undone_before_the_view_is_left),
        cmocka_unit_test(the_cursor_keeps_its_line_while_samples_arrive),
        cmocka_unit_test(a_recursive_call_is_not_the_hottest_line),
        cmocka_unit_test(a_closure_is_charged_to_its_own_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
