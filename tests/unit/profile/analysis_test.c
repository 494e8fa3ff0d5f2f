#include "base/text.h"
#include "profile/query/analysis.h"
#include "profile/query/callers.h"
#include "support/profiles.h"
#include "support/unit.h"

struct fixture {
    struct profile *profile;
    struct analysis *analysis;
};

static struct fixture analyse(const char *lines, struct query query)
{
    struct fixture fixture = {test_profile(lines)};
    fixture.analysis = analysis_new(fixture.profile);
    analysis_update(fixture.analysis, &query);
    return fixture;
}

static void release(struct fixture fixture)
{
    analysis_free(fixture.analysis);
    profile_free(fixture.profile);
}

static void expect_tree(struct fixture fixture, struct tree tree, const char *expected)
{
    char *text = test_tree_text(fixture.profile, tree);
    assert_string_equal(text, expected);
    free(text);
}

static void expect_stacks(const char *lines, struct query query, const char *expected)
{
    struct fixture fixture = analyse(lines, query);
    expect_tree(fixture, analysis_tree(fixture.analysis), expected);
    release(fixture);
}

static struct query filtered(enum filter_kind kind, const char *text)
{
    return (struct query){.filters = {{kind, text}}, .filter_count = 1};
}

static void expect_cost(struct table table, const char *name, uint64_t self, uint64_t total)
{
    assert_int_equal(test_table_row(table, name)->cost.self, self);
    assert_int_equal(test_table_row(table, name)->cost.total, total);
}

TEST(recursion_counts_once)
{
    struct fixture fixture = analyse("main;walk;walk;visit;walk 2\nmain;idle 8", (struct query){0});
    struct table table = analysis_table(fixture.analysis);
    expect_cost(table, "walk", 2, 2);
    expect_cost(table, "visit", 0, 2);
    expect_cost(table, "main", 0, 10);
    assert_string_equal(table.rows[0].name, "idle");
    release(fixture);
}

TEST(hidden_frames_give_their_weight_to_a_visible_one)
{
    const char *lines = "main;write;sys_[k];vfs_[k] 5\nmain;fast_[i] 3\nkworker_[k] 2\n"
                        "main;read;schedule_[k];[wait: pipe] 1";
    expect_stacks(lines, (struct query){.hide_kernel = true},
                  "[kernel] 2\nmain;fast 3\nmain;read;[wait: pipe] 1\nmain;write 5\n");
    expect_stacks(lines, (struct query){.hide_user = true},
                  "[user] 3\nkworker 2\nschedule;[wait: pipe] 1\nsys;vfs 5\n");
    expect_stacks("main;fast_[i] 3\n 4", (struct query){.hide_inlined = true},
                  "[no stack] 4\nmain 3\n");
}

TEST(frame_filters_reshape_stacks)
{
    const char *lines = "main;a;a;b 1\nmain;c;a 2\nmain;c 4";
    expect_stacks(lines, filtered(FILTER_FOCUS, "a"), "a 2\na;a;b 1\n");
    expect_stacks(lines, filtered(FILTER_LEAVE_OUT, "a"), "main;b 1\nmain;c 6\n");
    expect_stacks(lines, filtered(FILTER_DROP, "a"), "main;c 4\n");
    expect_stacks(lines, filtered(FILTER_FOLD_RECURSION, NULL),
                  "main;a;b 1\nmain;c 4\nmain;c;a 2\n");
    expect_stacks(lines, filtered(FILTER_BRANCH, "main\nc"), "main;c 4\nmain;c;a 2\n");
    expect_stacks(lines, filtered(FILTER_BRANCH, "mai"), "");
    expect_stacks(lines, filtered(FILTER_LEAF_BRANCH, "a\nc"), "main;c;a 2\n");
    expect_stacks("only 3", filtered(FILTER_LEAVE_OUT, "only"), "[left out] 3\n");
    struct query nested = filtered(FILTER_FOCUS, "c");
    query_add_filter(&nested, (struct filter){FILTER_FOCUS, "a"});
    expect_stacks(lines, nested, "a 2\n");
}

TEST(module_filters_follow_the_visible_leaf)
{
    const char *lines = "app!main;/lib/libc.so!qsort;/lib/libc.so!msort;app!cmp 1\n"
                        "app!main;/lib/libc.so!write;sys_[k] 2\napp!main 4";
    expect_stacks(lines, filtered(FILTER_FOLD_MODULE, "libc.so"),
                  "main 4\nmain;[libc.so];cmp 1\nmain;[libc.so];sys 2\n");
    expect_stacks(lines, filtered(FILTER_MODULES, "x,app"), "main 4\nmain;qsort;msort;cmp 1\n");
    expect_stacks(lines, filtered(FILTER_MODULES, "[kernel.kallsyms]"), "main;write;sys 2\n");
    struct query query = filtered(FILTER_MODULES, "/lib/libc.so");
    query.hide_kernel = true;
    expect_stacks(lines, query, "main;write 2\n");
}

static const char threaded[] = "app!main@m.c:1;app!f@m.c:5 1 thread=one pid=7 tid=7\n"
                               "app!main@m.c:1;app!f@m.c:6 2 thread=pool pid=7 tid=8\n"
                               "app!main@m.c:2;lib!f@l.c:6 4 thread=pool pid=9 tid=9";

TEST(thread_filters_and_roots)
{
    expect_stacks(threaded, filtered(FILTER_TIDS, "7,8"), "main;f 3\n");
    expect_stacks(threaded, filtered(FILTER_PIDS, "9"), "main;f 4\n");
    expect_stacks(threaded, filtered(FILTER_THREAD_NAMES, "one"), "main;f 1\n");
    expect_stacks(threaded, (struct query){.thread_roots = true},
                  "one;main;f 1\npool;main;f 2\npool;main;f 4\n");
    expect_stacks("a;b 1", (struct query){.thread_roots = true}, "a;b 1\n");
}

TEST(each_grouping_has_its_rows)
{
    static const struct {
        uint32_t group;
        size_t rows;
        uint64_t top_self;
    } cases[] = {
        {0, 3, 4},
        {GROUP_FUNCTION, 2, 7},
        {GROUP_MODULE, 2, 4},
        {GROUP_THREAD_NAME, 2, 6},
        {GROUP_PROCESS, 2, 4},
        {GROUP_THREAD, 3, 4},
        {GROUP_LINE, 5, 4},
        {GROUP_THREAD_NAME | GROUP_FUNCTION, 4, 6},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fixture fixture = analyse(threaded, (struct query){.group = cases[i].group});
        assert_int_equal(analysis_table(fixture.analysis).count, cases[i].rows);
        assert_int_equal(analysis_table(fixture.analysis).rows[0].cost.self, cases[i].top_self);
        expect_tree(fixture, analysis_tree(fixture.analysis), "main;f 3\nmain;f 4\n");
        release(fixture);
    }
}

TEST(waits_are_clipped_to_the_range_and_add_up_to_wall_time)
{
    const char *lines = "work 10 at=100 tid=1\nwork 10 at=900 tid=1\n"
                        "nap;[wait: sleep] 600 event=off-cpu at=800 tid=1\n"
                        "pool;[wait: condition] 1000 event=off-cpu at=1000 tid=2";
    expect_stacks(lines, (struct query){.mode = MODE_OFFCPU, .range = {100, 300}},
                  "nap;[wait: sleep] 100\npool;[wait: condition] 200\n");
    expect_stacks(lines, (struct query){.mode = MODE_WALL, .window = 300},
                  "nap;[wait: sleep] 100\npool;[wait: condition] 300\nwork 10\n");
    struct query busy = filtered(FILTER_HIDE_IDLE, NULL);
    busy.mode = MODE_WALL;
    expect_stacks(lines, busy, "nap;[wait: sleep] 600\nwork 20\n");
}

TEST(totals_judge_the_stacks)
{
    struct fixture fixture = analyse("app;[truncated];f 1\nirq_[k] 2\nmain;sys_[k] 4\nmain 8",
                                     (struct query){.hide_kernel = true});
    const struct totals *totals = analysis_totals(fixture.analysis);
    assert_int_equal(totals->weight, 15);
    assert_int_equal(totals->truncated, 1);
    assert_int_equal(totals->cut_weight, 1);
    assert_int_equal(totals->kernel_only, 1);
    assert_int_equal(totals->kernel_weight, 6);
    release(fixture);
}

TEST(a_missing_event_is_explained)
{
    struct profile *profile = test_profile("f 1 event=cycles:u\ng 2 event=faults");
    struct error error = {0};
    assert_int_equal(query_event(&(struct query){.event = "cycles"}, profile, &error), 1);
    assert_int_equal(query_event(&(struct query){.event = "cache"}, profile, &error), 0);
    assert_contains(error.text, "cycles:u, faults");
    assert_int_equal(query_event(&(struct query){.mode = MODE_WALL}, profile, &error), 0);
    assert_int_equal(query_event(&(struct query){.range = {1, 2}}, profile, &error), 0);
    assert_contains(error.text, "no times");
    profile_free(profile);
}

TEST(an_inverted_tree_is_pruned_without_losing_weight)
{
    struct fixture fixture = analyse("a;b;c 9\nx;y;z;c 1\na;b 2", (struct query){0});
    expect_tree(fixture, analysis_inverted_tree(fixture.analysis), "b;a 2\nc;b;a 9\nc;z;y;x 1\n");
    analysis_limit_inverted_tree(fixture.analysis, 7);
    analysis_update(fixture.analysis, &(struct query){0});
    expect_tree(fixture, analysis_inverted_tree(fixture.analysis),
                "b;a 2\nc;b;a 9\nc;z;[other] 1\n");
    assert_true(analysis_inverted_tree(fixture.analysis).pruned);
    release(fixture);
}

static bool is_a_or_b(void *context, function_id function)
{
    return text_list_has("a,b", profile_function(context, function)->name);
}

TEST(edges_and_searches_count_each_stack_once)
{
    struct fixture fixture = analyse("m;a;b;a;b 1\nm;a 2\nm;c;a 4\nm;c 8", (struct query){0});
    struct cost matched = tree_matched(analysis_tree(fixture.analysis), is_a_or_b, fixture.profile);
    assert_int_equal(matched.total, 7);
    struct neighbours around = {0};
    function_id a = test_table_row(analysis_table(fixture.analysis), "a")->function;
    analysis_neighbours(fixture.analysis, a, &around);
    assert_int_equal(around.cost.self, 6);
    assert_int_equal(around.callers.count, 3);
    assert_string_equal(profile_function(fixture.profile, around.callers.items[0].function)->name,
                        "c");
    assert_int_equal(around.callers.items[1].weight, 3);
    assert_int_equal(around.callees.count, 1);
    assert_int_equal(around.callees.items[0].weight, 1);
    neighbours_free(&around);
    release(fixture);
}

TEST(the_deepest_stack_needs_no_recursion)
{
    struct buffer line = {0};
    for (int i = 1; i < LIMIT_STACK_DEPTH; i++)
        buffer_add_text(&line, i % 2 ? "ping;" : "pong;");
    buffer_add_text(&line, "end 3");
    struct fixture fixture = analyse(buffer_text(&line), (struct query){0});
    expect_cost(analysis_table(fixture.analysis), "ping", 0, 3);
    assert_int_equal(analysis_inverted_tree(fixture.analysis).count, LIMIT_STACK_DEPTH + 1);
    buffer_free(&line);
    release(fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_counts_once),
        cmocka_unit_test(hidden_frames_give_their_weight_to_a_visible_one),
        cmocka_unit_test(frame_filters_reshape_stacks),
        cmocka_unit_test(module_filters_follow_the_visible_leaf),
        cmocka_unit_test(thread_filters_and_roots),
        cmocka_unit_test(each_grouping_has_its_rows),
        cmocka_unit_test(waits_are_clipped_to_the_range_and_add_up_to_wall_time),
        cmocka_unit_test(totals_judge_the_stacks),
        cmocka_unit_test(a_missing_event_is_explained),
        cmocka_unit_test(an_inverted_tree_is_pruned_without_losing_weight),
        cmocka_unit_test(edges_and_searches_count_each_stack_once),
        cmocka_unit_test(the_deepest_stack_needs_no_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
