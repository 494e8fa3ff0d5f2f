/* Time, the sampler, and what the screen says when it has nothing to show. */
#include "base/clock.h"
#include "support/profiles.h"
#include "support/screens.h"
#include "support/unit.h"

static struct test_screen *early_and_late(struct session_status status)
{
    return test_screen_new("early 10 at=1000000000\nlate 10 at=40000000000", status, NULL);
}

static void add_usage(struct test_screen *test, uint64_t second, uint64_t user)
{
    struct usage_record usage = {TEST_PROFILE_ORIGIN + second * SECOND, SECOND, user, .threads = 1};
    test_screen_put(test, (struct record){RECORD_USAGE, .usage = usage});
    test_screen_put(test, (struct record){RECORD_TICK, .tick = {usage.time}});
}

TEST(only_an_attached_target_starts_with_a_window)
{
    struct test_screen *test = early_and_late(TEST_LIVE);
    assert_shows(test, "early");
    test_screen_free(test);
    test = early_and_late(
        (struct session_status){.sampling = true, .attached = true, .collecting = true});
    assert_shows(test, "last 30 s");
    assert_hides(test, "early");
    test_screen_press(test, "w w w");
    assert_shows(test, "early");
    test_screen_free(test);
}

TEST(a_frozen_screen_ignores_new_samples_even_when_the_question_changes)
{
    struct test_screen *test = early_and_late(TEST_LIVE);
    test_screen_press(test, "f");
    test_screen_feed(test, "newer 10 at=1000000000");
    test_screen_press(test, "k 2 E 1");
    assert_shows(test, "FROZEN");
    assert_shows(test, "late");
    assert_hides(test, "newer");
    test_screen_press(test, "Space");
    assert_shows(test, "newer");
    test_screen_free(test);
}

TEST(zero_forgets_what_came_before)
{
    struct test_screen *test = early_and_late(TEST_LIVE);
    test_screen_press(test, "z");
    assert_shows(test, "No samples of cpu-clock yet");
    test_screen_feed(test, "newer 10 at=1000000000");
    assert_line(test, "newer", "100.0%");
    test_screen_free(test);
}

TEST(a_range_of_the_timeline_applies_to_the_table)
{
    struct test_screen *test = test_screen_of_server(TEST_LIVE);
    test_screen_press(test, "5");
    test_screen_point(test, PRESS_CLICK, "rehas");
    test_screen_point(test, PRESS_DRAG, "has");
    test_screen_point(test, PRESS_RELEASE, "has");
    test_screen_press(test, "1");
    assert_line(test, "> ", "100.0%");
    assert_line(test, "> ", "rehash");
    test_screen_press(test, "Esc");
    assert_shows(test, "parse");
    test_screen_press(test, "5 Home n Enter 1");
    assert_line(test, "> ", "rehash");
    test_screen_free(test);
}

TEST(frequency_keys_step_from_what_was_last_asked)
{
    struct test_screen *test = test_screen_of_server(TEST_LIVE);
    test_screen_press(test, "> >");
    assert_int_equal(test->request.kind, REQUEST_FREQUENCY);
    assert_int_equal(test->request.number, 499);
    assert_shows(test, "100 Hz");
    test_screen_press(test, "F 4000 Enter <");
    assert_int_equal(test->request.number, 1999);
    test_screen_press(test, "F fast Enter");
    assert_shows(test, "'fast' is not a frequency");
    assert_int_equal(test->request_count, 4);
    test_screen_free(test);
}

TEST(a_refusal_is_shown_each_time)
{
    struct test_screen *test = test_screen_of_server(TEST_LIVE);
    struct notice_record refusal = {NOTICE_WARNING, TOPIC_REQUEST, "too fast; go slower"};
    for (uint64_t second = 5; second < 7; second++) {
        test_screen_press(test, "F 999999 Enter");
        assert_hides(test, "too fast");
        test_screen_put(test, (struct record){RECORD_NOTICE, .notice = refusal});
        add_usage(test, second, SECOND);
        assert_shows(test, "too fast; go slower");
    }
    test_screen_free(test);
}

TEST(probes_name_the_module_and_open_the_calls)
{
    struct test_screen *test = test_screen_of_server(TEST_LIVE);
    test_screen_press(test, "p");
    assert_int_equal(test->request.kind, REQUEST_PROBE);
    assert_string_equal(test->request.text, "server:parse");
    assert_shows(test, "[7 Calls]");
    test_screen_free(test);
}

TEST(a_file_takes_no_requests_and_says_so)
{
    struct test_screen *test = early_and_late(TEST_OFFLINE);
    for (const char *key = "><Fpy"; *key; key++) {
        test_screen_press(test, (char[]){*key, 0});
        assert_shows(test, "needs a live target");
    }
    assert_int_equal(test->request_count, 0);
    assert_hides(test, "o waits");
    test_screen_free(test);
}

TEST(waits_are_shown_while_the_target_waits_unless_the_user_chose)
{
    struct test_screen *test = test_screen_new("work 10 at=1", TEST_LIVE, NULL);
    add_usage(test, 1, 0);
    test_screen_feed(test, "nap;[wait: sleep] 1000000000 event=off-cpu at=1");
    assert_shows(test, "[wait: sleep]");
    add_usage(test, 2, SECOND);
    add_usage(test, 3, SECOND);
    assert_hides(test, "[wait: sleep]");
    test_screen_press(test, "o o o");
    add_usage(test, 4, 0);
    add_usage(test, 5, 0);
    assert_hides(test, "[wait: sleep]");
    test_screen_free(test);
}

TEST(an_empty_screen_says_why)
{
    struct test_screen *test = test_screen_new("", TEST_OFFLINE, NULL);
    assert_shows(test, "The profile is empty");
    test->status = (struct session_status){.collecting = true, .progress = 0.25};
    screen_refresh(test->screen);
    assert_shows(test, "Reading the profile  25% [##########   ");
    test->status.streaming = true;
    screen_refresh(test->screen);
    assert_shows(test, "No data has come through the pipe yet");
    test_screen_free(test);

    test = test_screen_new("work 10 at=1", TEST_LIVE, NULL);
    test_screen_press(test, "X");
    assert_shows(test, "No samples pass the filters");
    test_screen_press(test, "Esc");
    add_usage(test, 1, 0);
    test_screen_press(test, "z");
    add_usage(test, 2, 0);
    assert_shows(test, "the target is waiting");
    test_screen_free(test);
}

TEST(the_end_of_the_target_shows_at_once_even_when_frozen)
{
    struct test_screen *test = early_and_late(TEST_LIVE);
    test_screen_press(test, "f");
    assert_false(screen_is_impatient(test->screen));
    test->status.collecting = false;
    assert_true(screen_is_impatient(test->screen));
    struct end_record end = {TEST_PROFILE_ORIGIN + 41 * SECOND, END_COMMAND_EXITED, 3};
    test_screen_put(test, (struct record){RECORD_END, .end = end});
    assert_shows(test, "FROZEN, exited, status 3");
    assert_shows(test, "late");
    test_screen_free(test);
}

TEST(a_warning_stays_in_the_header_until_it_is_read)
{
    struct test_screen *test = early_and_late(TEST_LIVE);
    struct notice_record notice = {NOTICE_WARNING, "jit", "no names; pass --perf-basic-prof"};
    test_screen_put(test, (struct record){RECORD_NOTICE, .notice = notice});
    assert_shows(test, "! no names; pass --perf-basic-prof");
    test_screen_press(test, "!");
    assert_shows(test, "- no names; pass --perf-basic-prof");
    test_screen_press(test, "Esc");
    assert_hides(test, "no names");
    assert_shows(test, " ! 1");
    notice = (struct notice_record){NOTICE_WARNING, "damage", "cut short"};
    test_screen_put(test, (struct record){RECORD_NOTICE, .notice = notice});
    assert_shows(test, "cut short");
    test_screen_press(test, "Esc");
    assert_hides(test, "cut short");
    test_screen_free(test);
}

TEST(a_stripped_library_takes_no_rows)
{
    struct test_screen *test = early_and_late(TEST_LIVE);
    struct notice_record notice = {NOTICE_WARNING, "stripped", "libz.so.1: stripped"};
    test_screen_put(test, (struct record){RECORD_NOTICE, .notice = notice});
    assert_hides(test, "stripped");
    test_screen_point(test, PRESS_CLICK, "! 1");
    assert_shows(test, "libz.so.1: stripped");
    test_screen_free(test);
}

/* Busy for 3 s, then asleep for 3 s, with waits collected only for the sleep. */
static struct test_screen *busy_then_asleep(void)
{
    struct test_screen *test = test_screen_new("spike 1000000000 at=500000000", TEST_LIVE, NULL);
    for (uint64_t second = 1; second <= 3; second++)
        add_usage(test, second, SECOND);
    test_screen_feed(test, "nap;[wait: sleep] 1000000000 event=off-cpu at=2000000000");
    for (uint64_t second = 4; second <= 6; second++)
        add_usage(test, second, 0);
    assert_shows(test, "mostly waiting");
    return test;
}

TEST(a_spike_can_be_selected_after_the_target_fell_asleep)
{
    struct test_screen *test = busy_then_asleep();
    test_screen_press(test, "5 Home v Right Right Right Right Right Right Right Right Enter 1");
    assert_line(test, "stacktop", "cpu-clock");
    assert_line(test, "> ", "spike");
    test_screen_free(test);
}

TEST(the_end_of_a_run_that_was_busy_shows_its_cpu_time)
{
    struct test_screen *test = busy_then_asleep();
    test->status.collecting = false;
    screen_refresh(test->screen);
    assert_hides(test, "[wait: sleep]");
    test_screen_free(test);
}

TEST(calls_say_which_figures_follow_the_filters)
{
    struct test_screen *test = test_screen_of_server(TEST_LIVE);
    test_screen_press(test, "7");
    assert_hides(test, "only the count follows");
    test_screen_press(test, "1 t 7");
    assert_shows(test, "only the count follows");
    test_screen_free(test);
}

TEST(a_probe_is_not_confused_with_code_inlined_at_its_entry)
{
    struct test_screen *test = test_screen_new(
        "app!main;app!work 5 at=1\napp!main;app!work;app!helper_[i] 3 event=work at=1", TEST_LIVE,
        NULL);
    struct calls_record calls = {
        .name = "work", .callers = 2, .time = TEST_PROFILE_ORIGIN + SECOND, .count = 3};
    test_screen_put(test, (struct record){RECORD_CALLS, .calls = calls});
    test_screen_press(test, "7 p");
    assert_string_equal(test->request.text, "app:work");
    assert_hides(test, "work < main");
    test_screen_free(test);
}

TEST(calling_stacks_that_begin_alike_show_where_they_differ)
{
    struct test_screen *test = test_screen_new(
        "main;work 5 at=1\n"
        "main;first;a_rather_long_middle_name;a_rather_long_near_name;work 3 event=work at=1\n"
        "main;second;a_rather_long_middle_name;a_rather_long_near_name;work 1 event=work at=1",
        TEST_LIVE, NULL);
    struct calls_record calls = {
        .name = "work", .callers = 2, .time = TEST_PROFILE_ORIGIN + SECOND, .count = 4};
    test_screen_put(test, (struct record){RECORD_CALLS, .calls = calls});
    test_screen_press(test, "7");
    assert_shows(test, "75.0% a_rather_long_near_name < ");
    assert_shows(test, "25.0% ... < second < main");
    test->width = 200;
    assert_shows(test, "25.0% a_rather_long_near_name < a_rather_long_middle_name < second");
    test_screen_free(test);
}

TEST(a_command_that_failed_is_pointed_out)
{
    for (uint32_t status = 0; status < 2; status++) {
        struct test_screen *test = early_and_late(TEST_LIVE);
        struct end_record end = {TEST_PROFILE_ORIGIN + 41 * SECOND, END_COMMAND_EXITED, status};
        test->status.collecting = false;
        test_screen_put(test, (struct record){RECORD_END, .end = end});
        assert_int_equal(*test_screen_line(test, "the command failed") != '\0', status);
        test_screen_free(test);
    }
}

TEST(waits_offer_to_hide_idle_threads_and_have_no_code_to_annotate)
{
    struct test_screen *test = test_screen_of_server(TEST_OFFLINE);
    assert_hides(test, "T hide idle");
    test_screen_press(test, "o / wait: Enter a");
    assert_shows(test, "T hide idle");
    assert_shows(test, "not a function");
    test_screen_press(test, "T");
    assert_hides(test, "T hide idle");
    test_screen_free(test);
}

TEST(a_verdict_of_waiting_over_cpu_time_says_how_to_see_the_waits)
{
    struct test_screen *test = test_screen_new("main;work 5 at=1", TEST_LIVE, NULL);
    add_usage(test, 1, SECOND / 3);
    assert_shows(test, "Waiting; o shows where");
    test->status = TEST_OFFLINE;
    add_usage(test, 2, SECOND / 3);
    assert_shows(test, "Waiting; --mode wall shows where");
    test_screen_free(test);
}

TEST(a_java_method_that_does_not_fit_loses_its_package_first)
{
    struct test_screen *test =
        test_screen_new("jvm!org.example.shaded.java.util.concurrent.locks.ReentrantLock.lock 5",
                        TEST_OFFLINE, NULL);
    assert_line(test, "> ", "~ReentrantLock.lock");
    test_screen_free(test);
}

TEST(the_timeline_gives_no_kernel_time_if_that_is_not_sampled)
{
    struct test_screen *test = early_and_late(TEST_LIVE);
    test_screen_press(test, "5");
    assert_line(test, "  user ", "kernel 0 ns");
    struct event_record event = *profile_event(test->profile, 1);
    event.flags |= EVENT_MISSES_KERNEL;
    test_screen_put(test, (struct record){RECORD_EVENT, .event = event});
    assert_shows(test, "  user ");
    assert_hides(test, "kernel 0 ns");
    test_screen_free(test);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_attached_target_starts_with_a_window),
        cmocka_unit_test(a_frozen_screen_ignores_new_samples_even_when_the_question_changes),
        cmocka_unit_test(zero_forgets_what_came_before),
        cmocka_unit_test(a_range_of_the_timeline_applies_to_the_table),
        cmocka_unit_test(frequency_keys_step_from_what_was_last_asked),
        cmocka_unit_test(a_refusal_is_shown_each_time),
        cmocka_unit_test(probes_name_the_module_and_open_the_calls),
        cmocka_unit_test(a_file_takes_no_requests_and_says_so),
        cmocka_unit_test(waits_are_shown_while_the_target_waits_unless_the_user_chose),
        cmocka_unit_test(an_empty_screen_says_why),
        cmocka_unit_test(the_end_of_the_target_shows_at_once_even_when_frozen),
        cmocka_unit_test(a_warning_stays_in_the_header_until_it_is_read),
        cmocka_unit_test(a_stripped_library_takes_no_rows),
        cmocka_unit_test(a_spike_can_be_selected_after_the_target_fell_asleep),
        cmocka_unit_test(the_end_of_a_run_that_was_busy_shows_its_cpu_time),
        cmocka_unit_test(calls_say_which_figures_follow_the_filters),
        cmocka_unit_test(a_probe_is_not_confused_with_code_inlined_at_its_entry),
        cmocka_unit_test(calling_stacks_that_begin_alike_show_where_they_differ),
        cmocka_unit_test(a_command_that_failed_is_pointed_out),
        cmocka_unit_test(waits_offer_to_hide_idle_threads_and_have_no_code_to_annotate),
        cmocka_unit_test(a_verdict_of_waiting_over_cpu_time_says_how_to_see_the_waits),
        cmocka_unit_test(a_java_method_that_does_not_fit_loses_its_package_first),
        cmocka_unit_test(the_timeline_gives_no_kernel_time_if_that_is_not_sampled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
