/* Moving, zooming, searching and filtering. */
#include "support/profiles.h"
#include "support/screens.h"
#include "support/unit.h"

#include <string.h>

#define PROGRAM                                                                                    \
    "app!main;app!parse;libc!read;sys_read_[k] 50 thread=one pid=7 tid=7\n"                        \
    "app!main;app!parse 20 thread=one pid=7 tid=7\n"                                               \
    "app!main;app!draw;app!draw;libm!sin 25 thread=two pid=7 tid=8\n"                              \
    "app!main;app!draw 5 thread=one pid=7 tid=7\n"

#define assert_selected(test, name) assert_line(test, "  total ", name "  ")

static struct test_screen *program(const char *keys)
{
    struct test_screen *test = test_screen_new(PROGRAM, TEST_LIVE, NULL);
    test_screen_press(test, keys);
    return test;
}

TEST(hiding_the_kernel_moves_its_time_to_the_caller)
{
    struct test_screen *test = program("");
    assert_line(test, "[k] sys_read", "50.0%    50 ns    50.0%");
    test_screen_press(test, "k");
    assert_hides(test, "sys_read");
    assert_line(test, "[.] read", "50.0%    50 ns    50.0%");
    assert_shows(test, "[kernel hidden]");
    test_screen_free(test);
}

TEST(the_selected_function_stays_selected_in_every_view)
{
    struct test_screen *test = program("Down");
    for (const char *key = "2341"; *key; key++) {
        test_screen_press(test, (char[]){*key, 0});
        assert_selected(test, "sin");
    }
    test_screen_press(test, "3 Up 5 6 ? Esc 1");
    assert_selected(test, "draw");
    test_screen_free(test);
}

TEST(the_cursor_follows_its_row_once_it_was_moved)
{
    struct test_screen *test = program("");
    test_screen_feed(test, "app!main;app!hot 1000");
    assert_selected(test, "hot");
    test_screen_press(test, "Down");
    test_screen_feed(test, "app!main;app!hotter 9000\napp!main;app!parse 500");
    assert_selected(test, "sys_read");
    assert_shows(test, "hotter");
    test_screen_free(test);
}

TEST(a_scrolled_row_keeps_its_line)
{
    struct buffer lines = {0};
    for (int i = 0; i < 100; i++)
        buffer_printf(&lines, "f%d %d\n", i, 1000 - i);
    struct test_screen *test = test_screen_new(buffer_text(&lines), TEST_LIVE, NULL);
    test_screen_press(test, "PgDn PgDn Down Down Down");
    const char *line = test_screen_line(test, "> ");
    char *name = xstrdup(strstr(line, "[.]"));
    size_t place = 0;
    while (grid_line(&test->grid, (int)place)->character != '>')
        place++;
    test_screen_feed(test, "f99 5000\nf98 5000");
    assert_line(test, "> ", name);
    assert_int_equal(grid_line(&test->grid, (int)place)->character, '>');
    free(name);
    buffer_free(&lines);
    test_screen_free(test);
}

TEST(search_counts_each_stack_once_and_goes_round)
{
    struct test_screen *test = program("/ ^(draw|SIN|sin)$ Enter");
    assert_shows(test, "matched 30.0%");
    assert_selected(test, "draw");
    test_screen_press(test, "n");
    assert_selected(test, "sin");
    test_screen_press(test, "N");
    assert_selected(test, "draw");
    test_screen_press(test, "/ ( Enter");
    assert_shows(test, "invalid regular expression");
    assert_shows(test, "matched 30.0%");
    test_screen_press(test, "Esc");
    assert_hides(test, "matched");
    test_screen_free(test);
}

TEST(escape_undoes_filters_one_by_one)
{
    struct test_screen *test = program("Down t r x");
    assert_shows(test, "[only thread: two 8] [recursion folded] [leave out: sin] 25.0% of all");
    assert_line(test, "[.] draw", "100.0%    25 ns   100.0%");
    test_screen_press(test, "Esc");
    assert_shows(test, "[only thread: two 8] [recursion folded] 25.0% of all");
    test_screen_press(test, "Esc Esc");
    assert_hides(test, "of all");
    assert_shows(test, "sys_read");
    test_screen_free(test);
}

TEST(thread_and_module_keys_toggle)
{
    struct test_screen *test = program("Down d");
    assert_shows(test, "[only module: libm] 25.0% of all");
    test_screen_press(test, "d t t");
    assert_hides(test, "only");
    test_screen_free(test);
}

TEST(entering_a_group_shows_its_functions)
{
    struct test_screen *test = program("g g");
    assert_line(test, "one 7", "75.0%");
    test_screen_press(test, "Down Enter");
    assert_shows(test, "[only thread: two 8]");
    assert_line(test, "[.] sin", "100.0%");
    test_screen_free(test);
}

TEST(the_tree_opens_and_closes)
{
    struct test_screen *test = program("2 C");
    assert_shows(test, "+ main");
    test_screen_press(test, "+");
    assert_shows(test, "+ draw");
    test_screen_press(test, "*");
    assert_selected(test, "sys_read");
    assert_hides(test, "sin");
    test_screen_press(test, "E");
    assert_shows(test, "sin");
    test_screen_press(test, "Left Left");
    assert_hides(test, "sys_read");
    test_screen_free(test);
}

TEST(the_tree_cursor_survives_a_change_of_its_ancestors)
{
    struct test_screen *test = program("2 Up Up Z *");
    assert_selected(test, "sys_read");
    test_screen_press(test, "Esc");
    assert_selected(test, "sys_read");
    assert_shows(test, "- main");
    test_screen_free(test);
}

TEST(a_deep_tree_keeps_the_cursor_readable)
{
    struct buffer line = {0};
    for (int i = 0; i < 300; i++)
        buffer_printf(&line, "level_%d;", i);
    buffer_add_text(&line, "the_leaf 1");
    struct test_screen *test = test_screen_new(buffer_text(&line), TEST_OFFLINE, NULL);
    test_screen_press(test, "2");
    assert_line(test, "the_leaf", "> ");
    test_screen_press(test, "3");
    assert_shows(test, ">the_leaf");
    buffer_free(&line);
    test_screen_free(test);
}

TEST(the_icicle_zooms_and_survives_hidden_frames)
{
    struct test_screen *test = program("3");
    assert_shows(test, "[draw             30.0%][parse");
    test_screen_press(test, "Enter");
    assert_shows(test, "[zoom: sys_read]");
    assert_hides(test, "parse");
    test_screen_press(test, "k");
    assert_shows(test, ">read");
    test_screen_press(test, "Esc Up Left");
    assert_selected(test, "draw");
    test_screen_free(test);
}

TEST(callers_can_be_walked_both_ways_and_back)
{
    struct test_screen *test = program("4 Left Left");
    assert_selected(test, "parse");
    assert_line(test, "callee  [.] read", "71.4%  50.0%");
    assert_line(test, "caller  [.] main", "100.0%  70.0%");
    test_screen_press(test, "Left Down Down Enter");
    assert_selected(test, "draw");
    test_screen_press(test, "Right");
    assert_selected(test, "sin");
    test_screen_press(test, "Esc Esc");
    assert_selected(test, "main");
    test_screen_free(test);
}

TEST(the_mouse_selects_switches_and_zooms)
{
    struct test_screen *test = program("");
    test_screen_point(test, PRESS_CLICK, "parse");
    assert_selected(test, "parse");
    test_screen_point(test, PRESS_CLICK, "Icicle");
    test_screen_point(test, PRESS_CLICK, "draw");
    test_screen_point(test, PRESS_CLICK, "draw");
    assert_shows(test, "[zoom: draw]");
    test_screen_point(test, PRESS_RIGHT_CLICK, "draw");
    assert_hides(test, "zoom:");
    test_screen_point(test, PRESS_CLICK, "samples");
    assert_shows(test, "[! Health]");
    test_screen_free(test);
}

TEST(a_key_pressed_in_the_help_closes_it_and_acts)
{
    struct test_screen *test = program("3 ? k");
    assert_shows(test, "[3 Icicle]");
    assert_shows(test, "[kernel hidden]");
    test_screen_free(test);
}

TEST(a_tiny_screen_still_shows_the_hottest_function)
{
    struct test_screen *test = program("");
    test->width = 32;
    for (test->height = 1; test->height < 14; test->height++)
        assert_line(test, "sys_read", "50.0%");
    test_screen_free(test);
}

TEST(a_difference_shows_absolute_changes)
{
    struct profile *before = test_profile("main;same 4000 count=4000\nmain;fixed 4000 count=4000");
    struct test_screen *test =
        test_screen_new("main;same 4000 count=4000\nmain;fixed 2000 count=2000", TEST_OFFLINE,
                        &(struct export_request){.baseline = before});
    assert_line(test, "[.] fixed", "-50%*");
    assert_line(test, "[.] same", " 0% ");
    test_screen_free(test);
    profile_free(before);
}

TEST(callers_show_changes_once_per_stack)
{
    struct profile *before = test_profile("main;f;f;f;g 40\nmain;old;f 10");
    struct test_screen *test = test_screen_new("main;f;f;f;g 20\nmain;young;f 30", TEST_OFFLINE,
                                               &(struct export_request){.baseline = before});
    test_screen_press(test, "/ ^f$ Enter 4");
    assert_line(test, "======", "50 ns    50 ns");
    assert_line(test, "caller  [.] old", "gone");
    assert_line(test, "caller  [.] young", "new");
    assert_line(test, "caller  [.] f", "40 ns    20 ns");
    assert_line(test, "callee  [.] g", "-50%");
    test_screen_press(test, "6");
    assert_shows(test, "this is After");
    test_screen_free(test);
    profile_free(before);
}

TEST(threads_of_two_runs_match_by_name)
{
    struct profile *before = test_profile("main;f 40 thread=io pid=3 tid=3");
    struct test_screen *test = test_screen_new("main;f 20 thread=io pid=9 tid=9", TEST_OFFLINE,
                                               &(struct export_request){.baseline = before});
    test_screen_press(test, "t");
    assert_line(test, "[.] f", "-50%");
    test_screen_press(test, "g g");
    assert_line(test, "> ", "-50%");
    test_screen_free(test);
    profile_free(before);
}

TEST(part_of_a_run_is_compared_with_a_whole_one_per_second)
{
    const char *steady = "f 1000 at=5000000000\nf 1000 at=15000000000\ng 1 at=20000000000";
    struct profile *before = test_profile(steady);
    struct test_screen *test =
        test_screen_new(steady, TEST_OFFLINE, &(struct export_request){.baseline = before});
    test_screen_press(test, "w w w");
    assert_shows(test, "per second");
    assert_line(test, "[.] f", " 0% ");
    test_screen_free(test);
    profile_free(before);
}

TEST(a_key_of_another_view_goes_there)
{
    struct test_screen *test = program("E");
    assert_shows(test, "[2 Tree]");
    assert_shows(test, "sin");
    test_screen_press(test, "3 +");
    assert_shows(test, "[zoom: sys_read]");
    test_screen_press(test, "- Q");
    assert_hides(test, "zoom:");
    assert_shows(test, "Q does nothing; ? lists the keys");
    test_screen_free(test);
}

TEST(a_long_name_keeps_what_tells_it_apart)
{
    struct test_screen *test =
        test_screen_new("app!example.com/some/very/long/path/of/packages-with-long-names-in-it/"
                        "store.(*Index).Find 1",
                        TEST_OFFLINE, NULL);
    assert_line(test, "> ", "~store.(*Index).Find");
    test_screen_feed(test,
                     "app!libsomething-with-a-name-too-long-for-the-screen.so.0.8.6+0x373a0 9");
    assert_line(test, "> ", "~+0x373a0");
    test_screen_free(test);
}

TEST(names_that_are_cut_alike_get_tags)
{
    struct test_screen *test =
        test_screen_new("a::a_method_with_a_name_that_is_too_long_for_its_column_1 2\n"
                        "a::a_method_with_a_name_that_is_too_long_for_its_column_2 1",
                        TEST_OFFLINE, NULL);
    assert_line(test, "66.7%     2 ns", "~#");
    assert_line(test, "33.3%     1 ns", "~#");
    test_screen_free(test);
}

TEST(library_time_goes_to_its_owner)
{
    struct test_screen *test = test_screen_new("app!main;app!load;libc.so.6!malloc 6\n"
                                               "app!main;libc.so.6!malloc 2\napp!main 2",
                                               TEST_OFFLINE, NULL);
    assert_shows(test, "malloc  75% for load");
    test_screen_press(test, "M");
    assert_hides(test, "malloc");
    assert_line(test, "[.] load", "60.0%     6 ns");
    assert_line(test, "[.] main", "40.0%     4 ns");
    assert_shows(test, "[my code only]");
    test_screen_free(test);
}

TEST(the_icicle_opens_on_wide_boxes)
{
    struct buffer lines = {0};
    for (int i = 0; i < 40; i++)
        buffer_printf(&lines, "level_%d;", i);
    buffer_add_text(&lines, "hottest 3\n");
    for (int i = 0; i < 100; i++)
        buffer_printf(&lines, "main;f%d 2\n", i);
    struct test_screen *test = test_screen_new(buffer_text(&lines), TEST_OFFLINE, NULL);
    test_screen_press(test, "3");
    assert_shows(test, "[main ");
    assert_selected(test, "hottest");
    buffer_free(&lines);
    test_screen_free(test);
}

TEST(a_name_without_a_format_is_refused_in_terms_of_the_screen)
{
    struct test_screen *test = program("S picture.png Enter");
    assert_shows(test, ".svg");
    assert_hides(test, "--format");

    test_screen_free(test);
}

TEST(entering_a_group_narrows_a_filter_of_its_kind)
{
    const struct query starts[] = {
        {.group = GROUP_MODULE, .filters = {{FILTER_MODULES, "libm,app"}}, .filter_count = 1},
        {.group = GROUP_THREAD, .filters = {{FILTER_TIDS, "8,9"}}, .filter_count = 1},
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct test_screen *test =
            test_screen_new(PROGRAM "app!main;libm!sin 1 thread=two pid=7 tid=8", TEST_OFFLINE,
                            &(struct export_request){.query = starts[i]});
        test_screen_press(test, "Enter");
        assert_line(test, "[.] sin", "100.0%");
        test_screen_free(test);
    }
}

TEST(the_tree_leaves_out_small_branches_unless_a_search_goes_there)
{
    struct export_request start = {.percent_limit = 40};
    struct test_screen *test = test_screen_new(PROGRAM, TEST_OFFLINE, &start);
    test_screen_press(test, "2 E");
    assert_shows(test, "parse");
    assert_hides(test, "draw");
    assert_shows(test, "1 more under --percent-limit 40");
    test_screen_press(test, "/ s i n Enter");
    assert_shows(test, "- draw");
    assert_hides(test, "more under");
    test_screen_free(test);
}

TEST(the_table_obeys_the_options_of_a_report)
{
    struct export_request start = {.self_only = true, .percent_limit = 22};
    struct test_screen *test = test_screen_new(PROGRAM, TEST_OFFLINE, &start);
    assert_hides(test, "Children");
    assert_shows(test, "sin");
    assert_hides(test, "parse");
    assert_shows(test, "4 more under --percent-limit 22");
    test_screen_press(test, "End");
    assert_selected(test, "sin");
    test_screen_press(test, "c");
    assert_shows(test, "Children");
    test_screen_free(test);
}

#define START_UP "libc.so.6!clone3;libc.so.6!start_thread;libc.so.6!trampoline;app!work"

TEST(a_chain_of_library_frames_is_one_row_until_it_is_unfolded)
{
    for (const char *view = "23"; *view; view++) {
        struct test_screen *test = test_screen_new(START_UP " 9", TEST_OFFLINE, NULL);
        test_screen_press(test, (char[]){*view, 0});
        assert_shows(test, "clone3 > +1 > trampoline");
        test_screen_press(test, "Up +");
        assert_shows(test, "start_thread");
        test_screen_press(test, "Down -");
        assert_line(test, "start_thread +2", "100.0%");
        test_screen_press(test, "Down");
        assert_selected(test, "work");
        test_screen_free(test);
    }
}

TEST(recursion_is_one_row_with_the_cost_of_every_level)
{
    struct test_screen *test = test_screen_new(
        "main;rec 10\nmain;rec;rec;side 20\nmain;rec;rec;rec 30\nmain;rec;rec;rec;rec;leaf 40",
        TEST_OFFLINE, NULL);
    test_screen_press(test, "2 E");
    assert_line(test, "rec x4", "100.0%   100 ns  40.0%");
    assert_line(test, "  side", "20.0%");
    test_screen_press(test, "3");
    assert_shows(test, ">rec x4 ");
    test_screen_free(test);
}

TEST(the_hottest_path_ends_where_the_cost_splits)
{
    struct test_screen *test =
        test_screen_new("main;run;a;deep 4\nmain;run;b 3\nmain;run;c 3", TEST_OFFLINE, NULL);
    test_screen_press(test, "2 C *");
    assert_selected(test, "run");
    assert_shows(test, "+ a");
    test_screen_press(test, "*");
    assert_selected(test, "deep");
    test_screen_free(test);
}

TEST(a_scrolled_icicle_names_the_callers_above)
{
    struct buffer lines = {0};
    for (int i = 0; i < 30; i++)
        buffer_printf(&lines, "app!own_%d;libc.so.6!library_%d;", i, i);
    buffer_add_text(&lines, "app!leaf 1");
    struct test_screen *test = test_screen_new(buffer_text(&lines), TEST_OFFLINE, NULL);
    test_screen_press(test, "3");
    assert_hides(test, "above");
    test_screen_press(test, "End");
    assert_line(test, " above: ", " < own_20 < own_19");
    buffer_free(&lines);
    test_screen_free(test);
}

TEST(shaded_boxes_have_no_brackets)
{
    struct test_screen *test = program("3");
    test->grid.has_shades = true;
    assert_shows(test, "draw              30.0% parse");
    test_screen_free(test);
}

TEST(a_search_filters_the_table_until_the_next_step)
{
    struct test_screen *test = program("/ parse Enter");
    assert_hides(test, "[.] draw");
    assert_shows(test, "+ shows the other rows (5)");
    test_screen_press(test, "+");
    assert_shows(test, "[.] draw");
    test_screen_press(test, "- Enter");
    assert_shows(test, "[k] sys_read");
    test_screen_press(test, "Esc Esc");
    assert_shows(test, "[.] draw");
    assert_selected(test, "parse");
    test_screen_free(test);
}

TEST(a_click_on_a_heading_sorts)
{
    struct test_screen *test = program("");
    test_screen_point(test, PRESS_CLICK, "Children");
    assert_selected(test, "main");
    test_screen_point(test, PRESS_CLICK, "Function");
    assert_selected(test, "draw");
    test_screen_point(test, PRESS_CLICK, "Self");
    assert_selected(test, "sys_read");
    test_screen_free(test);
}

TEST(a_difference_leads_with_the_mended_function_and_has_both_widths)
{
    struct profile *before = test_profile("app!main;app!mended;libc.so.6!malloc 3000 count=3000\n"
                                          "app!main;app!same 1000 count=1000");
    struct test_screen *test = test_screen_new("app!main;app!same 1000 count=1000", TEST_OFFLINE,
                                               &(struct export_request){.baseline = before});
    assert_line(test, "> ", "[.] mended");
    test_screen_press(test, "3");
    assert_hides(test, "malloc");
    test_screen_press(test, "c");
    assert_shows(test, "widths of Before");
    assert_line(test, "[malloc", "gone]");
    test_screen_free(test);
    profile_free(before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hiding_the_kernel_moves_its_time_to_the_caller),
        cmocka_unit_test(the_selected_function_stays_selected_in_every_view),
        cmocka_unit_test(the_cursor_follows_its_row_once_it_was_moved),
        cmocka_unit_test(a_scrolled_row_keeps_its_line),
        cmocka_unit_test(search_counts_each_stack_once_and_goes_round),
        cmocka_unit_test(escape_undoes_filters_one_by_one),
        cmocka_unit_test(thread_and_module_keys_toggle),
        cmocka_unit_test(entering_a_group_shows_its_functions),
        cmocka_unit_test(the_tree_opens_and_closes),
        cmocka_unit_test(the_tree_cursor_survives_a_change_of_its_ancestors),
        cmocka_unit_test(a_deep_tree_keeps_the_cursor_readable),
        cmocka_unit_test(the_icicle_zooms_and_survives_hidden_frames),
        cmocka_unit_test(callers_can_be_walked_both_ways_and_back),
        cmocka_unit_test(the_mouse_selects_switches_and_zooms),
        cmocka_unit_test(a_key_pressed_in_the_help_closes_it_and_acts),
        cmocka_unit_test(a_tiny_screen_still_shows_the_hottest_function),
        cmocka_unit_test(a_difference_shows_absolute_changes),
        cmocka_unit_test(callers_show_changes_once_per_stack),
        cmocka_unit_test(threads_of_two_runs_match_by_name),
        cmocka_unit_test(part_of_a_run_is_compared_with_a_whole_one_per_second),
        cmocka_unit_test(a_key_of_another_view_goes_there),
        cmocka_unit_test(a_long_name_keeps_what_tells_it_apart),
        cmocka_unit_test(names_that_are_cut_alike_get_tags),
        cmocka_unit_test(library_time_goes_to_its_owner),
        cmocka_unit_test(the_icicle_opens_on_wide_boxes),
        cmocka_unit_test(a_name_without_a_format_is_refused_in_terms_of_the_screen),
        cmocka_unit_test(entering_a_group_narrows_a_filter_of_its_kind),
        cmocka_unit_test(the_tree_leaves_out_small_branches_unless_a_search_goes_there),
        cmocka_unit_test(the_table_obeys_the_options_of_a_report),
        cmocka_unit_test(a_chain_of_library_frames_is_one_row_until_it_is_unfolded),
        cmocka_unit_test(recursion_is_one_row_with_the_cost_of_every_level),
        cmocka_unit_test(the_hottest_path_ends_where_the_cost_splits),
        cmocka_unit_test(a_scrolled_icicle_names_the_callers_above),
        cmocka_unit_test(shaded_boxes_have_no_brackets),
        cmocka_unit_test(a_search_filters_the_table_until_the_next_step),
        cmocka_unit_test(a_click_on_a_heading_sorts),
        cmocka_unit_test(a_difference_leads_with_the_mended_function_and_has_both_widths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
