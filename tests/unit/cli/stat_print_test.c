#include "cli/commands/stat_figures.h"

#include "base/clock.h"
#include "support/unit.h"

#include <string.h>

#define EVENTS "task-clock,cycles,instructions,branches,branch-misses,cache-misses,ref-cycles"

/* Prints made-up runs on a machine with a PMU; run N counts N times as many cycles. */
static char *print_runs(struct stat_style style, uint64_t runs)
{
    struct event_list events = {0};
    struct error error = {0};
    assert_true(event_list_parse(&events, EVENTS, &error));
    struct stat_figures figures = stat_figures_make(&events);
    for (uint64_t run = 1; run <= runs; run++) {
        const struct counter_value values[] = {
            {.sum = {SECOND, SECOND, SECOND}},     {.sum = {run * 2000000000, SECOND, SECOND / 2}},
            {.sum = {5000000000, SECOND, SECOND}}, {.sum = {1000, SECOND, SECOND}},
            {.sum = {25, SECOND, SECOND}},         {COUNTER_NOT_SUPPORTED},
            {COUNTER_NOT_COUNTED, {0, SECOND, 0}}};
        stat_figures_add(&figures, values, &(struct usage){.span = SECOND, .user = SECOND});
    }
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    style.title = "app\033[2J";
    assert_true(stat_print(out, &style, &figures, &error));
    fclose(out);
    stat_figures_free(&figures);
    event_list_free(&events);
    return text;
}

TEST(text_has_ratios_shares_and_no_false_zeroes)
{
    char *text = print_runs((struct stat_style){STAT_TEXT}, 1);
    assert_contains(text, "1.00 CPUs utilized");
    assert_contains(text, "2.00 GHz");
    assert_contains(text, "(scaled from 50.0%)");
    assert_contains(text, "2.50 insn per cycle");
    assert_contains(text, "2.50 % of all branches");
    assert_contains(text, "not supported      cache-misses\n");
    assert_contains(text, "not counted      ref-cycles\n");
    assert_contains(text, "Verdict: cpu");
    assert_null(strchr(text, '\033'));
    free(text);
}

TEST(repeats_show_the_mean_and_its_standard_error)
{
    char *text = print_runs((struct stat_style){STAT_CSV, .separator = ","}, 3);
    assert_contains(text, "1000.00,msec,task-clock,0.00%,1000000000,100.00,1.000,CPUs utilized\n");
    assert_contains(text, "4000000000,,cycles,28.87%,500000000,50.00,4.000,GHz\n");
    assert_contains(text, "<not supported>,,cache-misses,0.00%,0,0.00,,\n");
    assert_contains(text, "1000000000,ns,duration_time,");
    assert_contains(text, "cpu,,verdict,");
    free(text);
}

TEST(fields_that_hold_the_separator_are_quoted)
{
    char *text = print_runs((struct stat_style){STAT_CSV, .separator = "-"}, 1);
    assert_contains(text, "-msec-\"task-clock\"-");
    free(text);
}

TEST(json_has_null_for_what_was_not_counted)
{
#ifndef HAVE_YAJL
    SKIP_BECAUSE("yajl is not built in");
#endif
    char *text = print_runs((struct stat_style){STAT_JSON}, 1);
    assert_contains(text, "\"ipc\": 2.5");
    assert_contains(text, "\"running_share\": 0.5");
    assert_contains(strstr(text, "cache-misses"), "\"value\": null");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_has_ratios_shares_and_no_false_zeroes),
        cmocka_unit_test(repeats_show_the_mean_and_its_standard_error),
        cmocka_unit_test(fields_that_hold_the_separator_are_quoted),
        cmocka_unit_test(json_has_null_for_what_was_not_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
