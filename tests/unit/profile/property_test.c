/* Random profiles and queries, checked against what must hold for all of them. */
#include "profile/query/callers.h"
#include "profile/query/replay.h"
#include "profile/query/timeline.h"
#include "support/profiles.h"
#include "support/unit.h"
#include "support/worlds.h"

static void check_tree(struct tree tree, const struct totals *totals)
{
    assert_int_equal(tree.nodes[0].cost.total, totals->weight);
    assert_int_equal(tree.nodes[0].cost.total_samples, totals->samples);
    assert_int_equal(tree.nodes[0].cost.self, 0);
    for (const struct tree_node *node = tree.nodes; node < tree.nodes + tree.count; node++) {
        uint64_t sum = node->cost.self;
        uint64_t last = UINT64_MAX;
        for (node_id id = node->first_child; id != 0; id = tree.nodes[id].next_sibling) {
            assert_in_range(tree.nodes[id].cost.total, 1, last);
            assert_ptr_equal(&tree.nodes[tree.nodes[id].parent], node);
            last = tree.nodes[id].cost.total;
            sum += last;
        }
        assert_int_equal(sum, node->cost.total);
    }
}

static bool add_visited(void *context, const struct visible_sample *visible)
{
    struct cost *costs = context;
    costs[visible->frames[visible->depth - 1].function].self += visible->sample.weight;
    for (size_t i = 0; i < visible->depth; i++) {
        size_t first = 0;
        while (visible->frames[first].function != visible->frames[i].function)
            first++;
        costs[visible->frames[i].function].total += first == i ? visible->sample.weight : 0;
    }
    return true;
}

/* A function's self weight lies in its nodes of the tree, and in its root of the inverted tree. */
static void check_row_in_trees(struct analysis *analysis, const struct table_row *row)
{
    uint64_t in_tree = 0;
    uint64_t at_root = 0;
    struct tree tree = analysis_tree(analysis);
    for (const struct tree_node *node = tree.nodes; node < tree.nodes + tree.count; node++)
        in_tree += node->function == row->function ? node->cost.self : 0;
    tree = analysis_inverted_tree(analysis);
    for (node_id id = tree.nodes[0].first_child; id != 0; id = tree.nodes[id].next_sibling)
        at_root += tree.nodes[id].function == row->function ? tree.nodes[id].cost.total : 0;
    assert_int_equal(in_tree, row->cost.self);
    assert_int_equal(at_root, row->cost.self);
}

static void check_table(struct feeding *feeding, const struct query *query)
{
    struct cost visited[256] = {0};
    profile_each_sample(feeding->profile, query, add_visited, visited);
    struct table table = analysis_table(feeding->analysis);
    struct neighbours around = {0};
    uint64_t left = analysis_totals(feeding->analysis)->weight;
    for (size_t i = 0; i < table.count; i++) {
        const struct table_row *row = &table.rows[i];
        assert_in_range(row->cost.total, row->cost.self,
                        analysis_totals(feeding->analysis)->weight);
        left -= row->cost.self;
        if (query->group != 0)
            continue;
        assert_int_equal(row->cost.self, visited[row->function].self);
        assert_int_equal(row->cost.total, visited[row->function].total);
        check_row_in_trees(feeding->analysis, row);
        analysis_neighbours(feeding->analysis, row->function, &around);
        assert_memory_equal(&around.cost, &row->cost, sizeof row->cost);
    }
    assert_int_equal(left, 0);
    neighbours_free(&around);
}

static void check_timeline(struct feeding *feeding, const struct query *query)
{
    struct timeline timeline = {0};
    timeline_build(&timeline, feeding->profile, query, 7);
    struct activity sum = {0};
    VEC_EACH (lane, &timeline.lanes) {
        for (size_t i = 0; i < timeline.bucket_count; i++) {
            sum.user += lane->buckets[i].user + lane->buckets[i].kernel;
            sum.waiting += lane->buckets[i].waiting;
        }
    }
    uint64_t shown = (query->mode != MODE_OFFCPU ? sum.user : 0) +
                     (query->mode >= MODE_OFFCPU ? sum.waiting : 0);
    if (timeline.bucket_count > 0)
        assert_int_equal(shown, analysis_totals(feeding->analysis)->weight);
    timeline_free(&timeline);
}

TEST(table_trees_timeline_and_samples_agree)
{
    for (uint64_t round = 0; round < random_rounds(60); round++) {
        struct world world = world_new(round);
        world_grow(&world, 400);
        for (int i = 0; i < 8; i++) {
            struct query query = world_draw_query(&world);
            query.thread_roots = world_draw(&world, 2);
            const struct totals *totals = feeding_ask(&world.feeding, query);
            check_tree(analysis_tree(world.feeding.analysis), totals);
            check_tree(analysis_inverted_tree(world.feeding.analysis), totals);
            check_table(&world.feeding, &query);
            check_timeline(&world.feeding, &query);
        }
        feeding_end(&world.feeding);
    }
}

static uint64_t weight_with(struct feeding *feeding, struct query query, struct filter filter)
{
    query_add_filter(&query, filter);
    return feeding_ask(feeding, query)->weight;
}

static void check_filters_divide(struct feeding *feeding, struct query query, uint64_t whole)
{
    static const struct filter halves[][2] = {
        {{FILTER_FOCUS, "a"}, {FILTER_DROP, "a"}},
        {{FILTER_TIDS, "1,3"}, {FILTER_TIDS, "2,4"}},
        {{FILTER_PIDS, "1"}, {FILTER_PIDS, "0,2"}},
        {{FILTER_THREAD_NAMES, "boss"}, {FILTER_THREAD_NAMES, "worker,helper"}},
    };
    for (size_t i = 0; i < COUNT_OF(halves); i++)
        assert_int_equal(weight_with(feeding, query, halves[i][0]) +
                             weight_with(feeding, query, halves[i][1]),
                         whole);
}

TEST(toggles_conserve_weight_and_filters_divide_it)
{
    for (uint64_t round = 0; round < random_rounds(60); round++) {
        struct world world = world_new(round);
        struct feeding *feeding = &world.feeding;
        world_grow(&world, 300);
        struct query query = {.mode = world_draw(&world, MODE_WALL + 1)};
        struct totals whole = *feeding_ask(feeding, query);
        world_draw_toggles(&world, &query);
        assert_int_equal(feeding_ask(feeding, query)->weight, whole.weight);

        struct query before = query;
        struct query after = query;
        before.range.to = after.range.from = 900 + world_draw(&world, 1000);
        struct totals part = *feeding_ask(feeding, before);
        assert_int_equal(part.weight + feeding_ask(feeding, after)->weight, whole.weight);
        assert_int_equal(part.samples + feeding_ask(feeding, after)->samples, whole.samples);

        check_filters_divide(feeding, query, whole.weight);
        feeding_end(feeding);
    }
}

static char *fresh_stacks(struct profile *profile, const struct query *query)
{
    struct analysis *analysis = analysis_new(profile);
    analysis_update(analysis, query);
    char *text = test_tree_text(profile, analysis_tree(analysis));
    analysis_free(analysis);
    return text;
}

TEST(an_updated_analysis_equals_a_fresh_one)
{
    for (uint64_t round = 0; round < random_rounds(15); round++) {
        struct world world = world_new(round);
        struct query query = world_draw_query(&world);
        for (int i = 0; i < 12; i++) {
            world_grow(&world, world_draw(&world, 1500));
            if (world_draw(&world, 4) == 0)
                query = world_draw_query(&world);
            char *expected = fresh_stacks(world.feeding.profile, &query);
            feeding_expect(&world.feeding, query, expected);
            free(expected);
        }
        feeding_end(&world.feeding);
    }
}

TEST(a_replay_holds_what_the_query_showed)
{
    for (uint64_t round = 0; round < random_rounds(120); round++) {
        struct world world = world_new(round);
        world_grow(&world, 300);
        struct query query = world_draw_query(&world);
        struct feeding copy = feeding_start(0);
        assert_true(profile_replay(world.feeding.profile, &query, copy.emitter.sink));
        query.thread_roots = true;
        char *expected = fresh_stacks(world.feeding.profile, &query);
        feeding_expect(&copy, (struct query){.thread_roots = true}, expected);
        free(expected);
        feeding_end(&copy);
        feeding_end(&world.feeding);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_trees_timeline_and_samples_agree),
        cmocka_unit_test(toggles_conserve_weight_and_filters_divide_it),
        cmocka_unit_test(an_updated_analysis_equals_a_fresh_one),
        cmocka_unit_test(a_replay_holds_what_the_query_showed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
