#include "format/writers.h"
#include "support/profiles.h"
#include "support/unit.h"

typedef bool writer(const struct export_request *request, FILE *out, struct error *error);

/* What a writer makes of these lines, or its error. */
static char *written(writer *write, const char *lines, struct export_request request)
{
    char *text = NULL;
    size_t size = 0;
    struct error error = {0};
    FILE *out = open_memstream(&text, &size);
    request.profile = test_profile(lines);
    if (!write(&request, out, &error))
        fprintf(out, "error: %s", error.text);
    fclose(out);
    profile_free(request.profile);
    return text;
}

static void assert_folded(const char *lines, struct export_request request, const char *expected)
{
    char *text = written(folded_write, lines, request);
    assert_string_equal(text, expected);
    free(text);
}

TEST(folded_lines_start_with_the_thread_and_mark_kinds_of_frame)
{
    assert_folded("main;step_[i];write;sys_write_[k] 5 thread=w tid=2\n"
                  "main;step_[i];write;sys_write_[k] 6 thread=w tid=3\n"
                  "main;loop_[j] 7",
                  (struct export_request){0},
                  "main;loop_[j] 7\nw;main;step_[i];write;sys_write_[k] 11\n");
}

TEST(folded_lines_are_in_byte_order)
{
    assert_folded("a;z 1\na0 2\na 3\na.b 4\nB 5\na0;c 6", (struct export_request){0},
                  "B 5\na 3\na.b 4\na0 2\na0;c 6\na;z 1\n");
}

TEST(functions_of_one_name_make_one_folded_line)
{
    assert_folded("main;a.so!init 1\nmain;b.so!init 2", (struct export_request){0},
                  "main;init 3\n");
}

TEST(folded_lines_can_count_samples_and_be_inverted)
{
    const char *lines = "main;a 500\nmain;a 700\nmain 100 count=3";
    assert_folded(lines, (struct export_request){.weigh_by_samples = true}, "main 3\nmain;a 2\n");
    assert_folded(lines, (struct export_request){.inverted = true}, "a;main 1200\nmain 100\n");
}

TEST(a_baseline_gives_two_weights_to_every_stack)
{
    struct profile *baseline = test_profile("old!main;old!gone 4\nold!main;old!kept 5");
    assert_folded("new!main;new!kept 6\nnew!main;new!born 7",
                  (struct export_request){.baseline = baseline},
                  "main;born 0 7\nmain;gone 4 0\nmain;kept 5 6\n");
    profile_free(baseline);
}

TEST(a_comparison_leaves_out_thread_names_that_differ)
{
    struct export_request request = {.baseline = test_profile("main 4 thread=app tid=1")};
    assert_folded("main 6 thread=app tid=2", request, "app;main 4 6\n");
    assert_folded("main 6 thread=app-fixed tid=2", request, "main 4 6\n");
    profile_free(request.baseline);
}

TEST(an_unknown_event_is_an_error_in_every_format)
{
    writer *const writers[] = {folded_write, perf_script_write, speedscope_write, callgrind_write};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        char *text = written(writers[i], "main 1", (struct export_request){.query.event = "nope"});
        assert_contains(text, "error: ");
        assert_contains(text, "nope");
        free(text);
    }
}

TEST(script_prints_a_header_and_frames_from_the_leaf_up)
{
    char *text = written(perf_script_write,
                         "app!main;app!step_[i];sys_read_[k] 250 thread=w pid=7 tid=8 at=1500000",
                         (struct export_request){0});
    assert_contains(text, "w     7/8      1000.001500:        250 cpu-clock: \n\t");
    const char *kernel = strstr(text, " sys_read ([kernel.kallsyms])\n");
    const char *inlined = strstr(text, " step (inlined)\n");
    const char *root = strstr(text, " main (");
    assert_true(kernel && inlined && root && kernel < inlined && inlined < root);
    free(text);
}

TEST(callgrind_has_costs_by_line_and_counts_recursion_once)
{
    char *text =
        written(callgrind_write, "main@m.c:3;walk@w.c:10;walk@w.c:12 20\nmain@m.c:3;walk@w.c:11 5",
                (struct export_request){0});
    assert_contains(text, "events: cpu_clock\nsummary: 25\n");
    assert_contains(text, " walk\ncalls=1 0\n3 25\n");
    assert_contains(text, "calls=1 0\n10 0\n11 5\n12 20\n");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_lines_start_with_the_thread_and_mark_kinds_of_frame),
        cmocka_unit_test(folded_lines_are_in_byte_order),
        cmocka_unit_test(functions_of_one_name_make_one_folded_line),
        cmocka_unit_test(folded_lines_can_count_samples_and_be_inverted),
        cmocka_unit_test(a_baseline_gives_two_weights_to_every_stack),
        cmocka_unit_test(a_comparison_leaves_out_thread_names_that_differ),
        cmocka_unit_test(an_unknown_event_is_an_error_in_every_format),
        cmocka_unit_test(script_prints_a_header_and_frames_from_the_leaf_up),
        cmocka_unit_test(callgrind_has_costs_by_line_and_counts_recursion_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
