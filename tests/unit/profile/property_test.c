/* Random profiles and queries, checked against what must hold for all of them. */
#include "profile/callers.h"
#include "profile/replay.h"
#include "profile/timeline.h"
#include "support/feeding.h"
#include "support/profiles.h"
#include "support/unit.h"

enum {
    ROUNDS = 60,
    ADDRESSES = 10,
    FUNCTIONS = 6,
};

static const char *const names[FUNCTIONS] = {"a", "b", "c", "d", "e", "f"};

struct world {
    struct feeding feeding;
    uint64_t seed;
    uint64_t time;
};

static uint32_t draw(struct world *world, uint32_t bound)
{
    return (uint32_t)random_below(&world->seed, bound);
}

static struct world new_world(uint64_t round)
{
    struct world world = {feeding_start(0), round << 32, 1000};
    feeding_time_event(&world.feeding, EVENT_CPU);
    feeding_time_event(&world.feeding, EVENT_WAIT);
    emit_module_path(&world.feeding.emitter, MODULE_FILE, "/bin/app");
    emit_module_path(&world.feeding.emitter, MODULE_FILE, "/lib/libx");
    emit_module_path(&world.feeding.emitter, MODULE_KERNEL, "[kernel]");
    emit_record(&world.feeding.emitter, &(struct record){RECORD_TICK, .tick = {1}});
    return world;
}

static void add_names(struct world *world)
{
    struct frame frames[] = {
        {names[draw(world, FUNCTIONS)], "x.c", draw(world, 3)},
        {names[draw(world, FUNCTIONS)], "x.h", draw(world, 3), FRAME_INLINED},
    };
    struct names_record record = {
        1 + draw(world, 3), draw(world, ADDRESSES), NAME_SYMBOL, {frames, 1 + draw(world, 2)}};
    emit_record(&world->feeding.emitter, &(struct record){RECORD_NAMES, .names = record});
}

static void add_sample(struct world *world)
{
    struct emitter *emitter = &world->feeding.emitter;
    struct sample_record sample = {1 + draw(world, 2), .weight = 1 + draw(world, 90), .count = 1};
    uint32_t tid = 1 + draw(world, 4);
    sample.thread = emit_thread(emitter, (struct thread_record){0, tid / 2, tid, names[tid % 3]});
    sample.time = (world->time += draw(world, 10)) - draw(world, 20);
    if (draw(world, 10) == 0)
        sample.stack = emit_stack(emitter, 0, emit_marker(emitter, MARKER_TRUNCATED));
    for (uint32_t depth = draw(world, 6); depth > 0; depth--) {
        location_id location = emit_address(emitter, 1 + draw(world, 3), draw(world, ADDRESSES));
        sample.stack = emit_stack(emitter, sample.stack, location);
    }
    if (sample.event == 2)
        sample.stack = emit_stack(emitter, sample.stack, emit_marker(emitter, MARKER_WAIT("lock")));
    emit_sample(emitter, sample);
}

static void grow(struct world *world, uint32_t samples)
{
    for (uint32_t i = 0; i < samples; i++)
        add_sample(world);
    for (uint32_t i = draw(world, 40); i > 0; i--)
        add_names(world);
    if (draw(world, 3) == 0)
        emit_epoch(&world->feeding.emitter);
}

/* Draws what cannot change the selected weight. */
static void draw_toggles(struct world *world, struct query *query)
{
    query->hide_kernel = draw(world, 3) == 0;
    query->hide_user = draw(world, 5) == 0;
    query->hide_inlined = draw(world, 3) == 0;
    query->group = draw(world, 2) ? draw(world, 2 * GROUP_LINE) : 0;
    if (draw(world, 3) == 0)
        query_add_filter(query, (struct filter){FILTER_LEAVE_OUT, names[draw(world, FUNCTIONS)]});
    if (draw(world, 3) == 0)
        query_add_filter(query, (struct filter){FILTER_FOLD_RECURSION});
    if (draw(world, 3) == 0)
        query_add_filter(query, (struct filter){FILTER_FOLD_MODULE, "libx"});
}

static struct query draw_query(struct world *world)
{
    static const struct filter selective[] = {
        {FILTER_TIDS, "1,3"},    {FILTER_PIDS, "1"},  {FILTER_THREAD_NAMES, "b"},
        {FILTER_MODULES, "app"}, {FILTER_FOCUS, "a"}, {FILTER_DROP, "c"},
        {FILTER_HIDE_IDLE},
    };
    struct query query = {.mode = draw(world, MODE_WALL + 1)};
    if (draw(world, 2))
        query.range = (struct time_range){draw(world, 1500), 1500 + draw(world, 2000)};
    query.window = draw(world, 2) * draw(world, 15000);
    for (uint32_t i = draw(world, 3); i > 0; i--)
        query_add_filter(&query, selective[draw(world, COUNT_OF(selective))]);
    draw_toggles(world, &query);
    return query;
}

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
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct world world = new_world(round);
        grow(&world, 400);
        for (int i = 0; i < 8; i++) {
            struct query query = draw_query(&world);
            query.thread_roots = draw(&world, 2);
            const struct totals *totals = feeding_ask(&world.feeding, query);
            check_tree(analysis_tree(world.feeding.analysis), totals);
            check_tree(analysis_inverted_tree(world.feeding.analysis), totals);
            check_table(&world.feeding, &query);
            check_timeline(&world.feeding, &query);
        }
        feeding_end(&world.feeding);
    }
}

TEST(toggles_conserve_weight_and_filters_divide_it)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct world world = new_world(round);
        struct feeding *feeding = &world.feeding;
        grow(&world, 300);
        struct query query = {.mode = draw(&world, MODE_WALL + 1)};
        struct totals whole = *feeding_ask(feeding, query);
        draw_toggles(&world, &query);
        assert_int_equal(feeding_ask(feeding, query)->weight, whole.weight);

        struct query before = query;
        struct query after = query;
        before.range.to = after.range.from = 900 + draw(&world, 1000);
        struct totals part = *feeding_ask(feeding, before);
        assert_int_equal(part.weight + feeding_ask(feeding, after)->weight, whole.weight);
        assert_int_equal(part.samples + feeding_ask(feeding, after)->samples, whole.samples);

        query_add_filter(&query, (struct filter){FILTER_FOCUS, "a"});
        part = *feeding_ask(feeding, query);
        query.filters[query.filter_count - 1].kind = FILTER_DROP;
        assert_int_equal(part.weight + feeding_ask(feeding, query)->weight, whole.weight);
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
    for (uint64_t round = 0; round < ROUNDS / 4; round++) {
        struct world world = new_world(round);
        struct query query = draw_query(&world);
        for (int i = 0; i < 12; i++) {
            grow(&world, draw(&world, 1500));
            if (draw(&world, 4) == 0)
                query = draw_query(&world);
            char *expected = fresh_stacks(world.feeding.profile, &query);
            feeding_expect(&world.feeding, query, expected);
            free(expected);
        }
        feeding_end(&world.feeding);
    }
}

TEST(a_replay_holds_what_the_query_showed)
{
    for (uint64_t round = 0; round < 2 * ROUNDS; round++) {
        struct world world = new_world(round);
        grow(&world, 300);
        struct query query = draw_query(&world);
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
