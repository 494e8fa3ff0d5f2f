#include "profile/query/compare.h"

#include "base/containers/buffer.h"
#include "support/feeding.h"
#include "support/profiles.h"
#include "support/unit.h"

struct pair {
    struct profile *profiles[2];
    struct analysis *analyses[2];
    struct comparison *comparison;
    struct error error;
};

static struct pair compare(const char *before, const char *after, bool per_second)
{
    struct pair pair = {{test_profile(before), test_profile(after)}};
    for (size_t side = 0; side < 2; side++) {
        pair.analyses[side] = analysis_new(pair.profiles[side]);
        analysis_update(pair.analyses[side], &(struct query){0});
    }
    pair.comparison = comparison_new(pair.analyses[0], pair.analyses[1], per_second, &pair.error);
    return pair;
}

static void release(struct pair *pair)
{
    comparison_free(pair->comparison);
    for (size_t side = 0; side < 2; side++) {
        analysis_free(pair->analyses[side]);
        profile_free(pair->profiles[side]);
    }
}

static const struct cost_change *change_of(struct pair *pair, const char *name)
{
    struct compared_table compared = comparison_table(pair->comparison);
    return &compared.changes[test_table_row(compared.table, name) - compared.table.rows];
}

static size_t count_marked(struct pair *pair)
{
    struct compared_table compared = comparison_table(pair->comparison);
    size_t marked = 0;
    for (size_t i = 0; i < compared.table.count; i++)
        marked += compared.changes[i].self.significance == CHANGE_SIGNIFICANT ||
                  compared.changes[i].total.significance == CHANGE_SIGNIFICANT;
    return marked;
}

TEST(a_faster_function_does_not_make_the_others_slower)
{
    struct pair pair = compare("v1!a 300 count=300\nv1!b 300 count=300\nv1!c 300 count=300",
                               "v2!a 310 count=310\nv2!b 150 count=150\nv2!c 290 count=290", false);
    assert_int_equal(comparison_table(pair.comparison).table.count, 3);
    assert_string_equal(comparison_table(pair.comparison).table.rows[0].name, "b");
    assert_int_equal(change_of(&pair, "b")->self.significance, CHANGE_SIGNIFICANT);
    assert_int_equal(count_marked(&pair), 1);
    const struct table_row *row;
    assert_true(comparison_worst_rise(pair.comparison, &row) == 0);
    release(&pair);
}

TEST(a_change_needs_evidence_and_size)
{
    struct pair pair =
        compare("few 2000 count=2\nslight 1000000 count=1000000\ntiny 100 count=100",
                "few 9000 count=9\nslight 1020000 count=1020000\ntiny 900 count=900", false);
    assert_int_equal(count_marked(&pair), 0);
    release(&pair);
}

TEST(lost_samples_are_no_change)
{
    struct feeding sides[2];
    for (uint64_t side = 0; side < 2; side++) {
        struct feeding *feeding = &sides[side];
        *feeding = feeding_start(0);
        event_id clock = feeding_time_event(feeding, EVENT_CPU);
        const char *names[] = {"steady", "mended"};
        uint64_t counts[2][2] = {{2000, 2000}, {1000, 200}};
        for (size_t i = 0; i < 2; i++) {
            stack_id stack = emit_stack(&feeding->emitter, 0, feeding_function(feeding, names[i]));
            emit_sample(&feeding->emitter,
                        (struct sample_record){clock, .stack = stack, .count = counts[side][i],
                                               .weight = 1000 * counts[side][i]});
        }
        emit_record(&feeding->emitter,
                    &(struct record){RECORD_LOST, .lost = {clock, .count = 1200 * side}});
        feeding_ask(feeding, (struct query){0});
    }
    struct pair pair = {0};
    pair.comparison = comparison_new(sides[0].analysis, sides[1].analysis, false, &pair.error);
    assert_int_equal(change_of(&pair, "steady")->self.significance, CHANGE_NOISE);
    assert_int_equal(change_of(&pair, "mended")->self.significance, CHANGE_SIGNIFICANT);
    comparison_free(pair.comparison);
    feeding_end(&sides[0]);
    feeding_end(&sides[1]);
}

TEST(another_sampling_rate_is_no_change)
{
    struct pair pair =
        compare("a 4000 count=4000\nb 4000 count=4000", "a 4400 count=44\nb 8000 count=80", false);
    assert_int_equal(change_of(&pair, "a")->self.significance, CHANGE_NOISE);
    assert_int_equal(change_of(&pair, "b")->self.significance, CHANGE_SIGNIFICANT);
    const struct table_row *row;
    assert_float_equal(comparison_worst_rise(pair.comparison, &row), 55, 0.01);
    release(&pair);
}

TEST(rates_allow_for_the_length_of_each_run)
{
    struct pair pair =
        compare("a 1000 count=1000 at=1000000000", "a 3000 count=3000 at=3000000000", true);
    assert_int_equal(change_of(&pair, "a")->self.after, 1000);
    assert_int_equal(count_marked(&pair), 0);
    release(&pair);
    pair = compare("a 1", "a 1", true);
    assert_contains(pair.error.text, "no times");
    release(&pair);
}

TEST(different_measures_are_refused)
{
    struct pair pair = compare("a 1", "a 1 event=cycles", false);
    assert_contains(pair.error.text, "cannot compare");
    release(&pair);
    pair = compare("a 1 event=faults", "a 1 event=cycles", false);
    assert_null(pair.comparison);
    release(&pair);
}

TEST(a_filter_that_empties_a_side_is_pointed_out)
{
    struct pair pair = compare("main;old 5", "main;new 5", false);
    assert_null(comparison_totals(pair.comparison)->caveat);
    comparison_free(pair.comparison);
    struct query focused = {.filters = {{FILTER_FOCUS, "old"}}, .filter_count = 1};
    for (size_t side = 0; side < 2; side++)
        analysis_update(pair.analyses[side], &focused);
    pair.comparison = comparison_new(pair.analyses[0], pair.analyses[1], false, &pair.error);
    assert_contains(comparison_totals(pair.comparison)->caveat, "pass the filters");
    release(&pair);
}

TEST(a_merged_tree_has_the_nodes_of_both_sides)
{
    struct pair pair =
        compare("v1!main;v1!old 5\nv1!main;v1!f_[i] 1", "v2!main;v2!new 7\nv2!main;v2!f 2", false);
    struct compared_tree merged = comparison_tree(pair.comparison, false);
    assert_int_equal(merged.tree.count, 5);
    assert_int_equal(merged.changes[0].total.before, 6);
    assert_int_equal(merged.changes[1].total.after, 9);
    const struct tree_node *gone = &merged.tree.nodes[4];
    assert_string_equal(profile_function(pair.profiles[1], gone->function)->name, "old");
    assert_int_equal(gone->cost.total, 0);
    assert_int_equal(merged.changes[4].self.before, 5);
    assert_int_equal(comparison_tree(pair.comparison, true).tree.count, 7);
    release(&pair);
}

/* Samples of functions whose shares fall off as in real programs. */
static char *draw_profile(uint64_t *seed, uint64_t functions, uint64_t samples)
{
    unsigned *counts = xcalloc(functions, sizeof *counts);
    for (uint64_t tick = 0; tick < 4 * samples; tick++) {
        if (random_below(seed, 4) == 0)
            counts[random_below(seed, 1 + random_below(seed, functions))]++;
    }
    struct buffer text = {0};
    for (unsigned i = 0; i < functions; i++)
        buffer_printf(&text, "main;part%u;f%u %u count=%u\n", i % 7, i, counts[i], counts[i]);
    free(counts);
    return buffer_text(&text);
}

TEST(few_pairs_from_one_distribution_have_anything_marked)
{
    const unsigned pairs = 600;
    unsigned alarms = 0;
    for (uint64_t round = 0, seed = 0; round < pairs; round++) {
        uint64_t functions = 3 + random_below(&seed, 200);
        uint64_t samples = 50 + random_below(&seed, 5000);
        char *before = draw_profile(&seed, functions, samples);
        char *after = draw_profile(&seed, functions, samples);
        struct pair pair = compare(before, after, false);
        alarms += count_marked(&pair) > 0;
        release(&pair);
        free(before);
        free(after);
    }
    print_message("# %u of %u pairs had a mark\n", alarms, pairs);
    assert_in_range(alarms, 0, pairs / 20 - 1);
}

TEST(namesakes_show_the_module_of_the_costliest)
{
    const char *orders[] = {"ld.so!_start 1\napp!_start;app!main 90",
                            "app!_start;app!main 90\nld.so!_start 1"};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        struct pair pair = compare("app!_start;app!main 50", orders[i], false);
        struct table table = comparison_table(pair.comparison).table;
        assert_string_equal(test_table_row(table, "_start")->module, "app");
        assert_int_equal(change_of(&pair, "_start")->total.after, 91);
        function_id root = comparison_tree(pair.comparison, false).tree.nodes[1].function;
        assert_string_equal(profile_function(pair.profiles[1], root)->module, "app");
        release(&pair);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_faster_function_does_not_make_the_others_slower),
        cmocka_unit_test(a_change_needs_evidence_and_size),
        cmocka_unit_test(lost_samples_are_no_change),
        cmocka_unit_test(another_sampling_rate_is_no_change),
        cmocka_unit_test(rates_allow_for_the_length_of_each_run),
        cmocka_unit_test(different_measures_are_refused),
        cmocka_unit_test(a_filter_that_empties_a_side_is_pointed_out),
        cmocka_unit_test(a_merged_tree_has_the_nodes_of_both_sides),
        cmocka_unit_test(few_pairs_from_one_distribution_have_anything_marked),
        cmocka_unit_test(namesakes_show_the_module_of_the_costliest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
