#include "profile/query/callers.h"
#include "profile/query/replay.h"
#include "support/feeding.h"
#include "support/profiles.h"
#include "support/unit.h"

/* A self cost if there is no callee. */
struct line {
    const char *function;
    const char *callee;
    uint64_t weight;
};

static struct feeding graph_of(const struct line *lines)
{
    struct feeding feeding = feeding_start(0);
    struct emitter *emitter = &feeding.emitter;
    event_id event =
        emit_event(emitter, (struct event_record){.flags = EVENT_IS_GRAPH, .name = "Ir"});
    for (; lines->function; lines++) {
        location_id location = feeding_function(&feeding, lines->function);
        if (lines->callee) {
            struct edge_record edge = {event, location, feeding_function(&feeding, lines->callee),
                                       lines->weight, 2};
            emit_record(emitter, &(struct record){RECORD_EDGE, .edge = edge});
        } else {
            emit_sample(emitter, (struct sample_record){event, 0, emit_stack(emitter, 0, location),
                                                        .weight = lines->weight});
        }
    }
    return feeding;
}

static const struct line diamond[] = {
    {"main", NULL, 10},      {"main", "a", 300},   {"main", "b", 100},
    {"a", "shared", 300},    {"b", "shared", 100}, {"shared", NULL, 200},
    {"shared", "leaf", 200}, {"leaf", NULL, 200},  {0},
};

static uint64_t total_of(struct feeding *feeding, const char *name)
{
    return test_table_row(analysis_table(feeding->analysis), name)->cost.total;
}

TEST(stacks_are_inferred_in_proportion_and_flagged)
{
    struct feeding feeding = graph_of(diamond);
    feeding_expect(&feeding, (struct query){0},
                   "main 10\nmain;a;shared 150\nmain;a;shared;leaf 150\nmain;b;shared 50\n"
                   "main;b;shared;leaf 50\n");
    assert_true(analysis_totals(feeding.analysis)->inferred);
    feeding_end(&feeding);
}

TEST(edges_are_exact_until_filtered_and_survive_a_replay)
{
    struct feeding original = graph_of(diamond);
    struct feeding feeding = feeding_start(0);
    assert_true(profile_replay(original.profile, &(struct query){0}, feeding.emitter.sink));
    feeding_ask(&feeding, (struct query){0});
    struct neighbours around = {0};
    function_id shared = test_table_row(analysis_table(feeding.analysis), "shared")->function;
    analysis_neighbours(feeding.analysis, shared, &around);
    assert_false(around.inferred);
    assert_int_equal(around.cost.total, 400);
    assert_int_equal(around.callers.items[0].weight, 300);
    assert_int_equal(around.callers.items[0].calls, 2);
    feeding_ask(&feeding, (struct query){.filters = {{FILTER_FOCUS, "b"}}, .filter_count = 1});
    analysis_neighbours(feeding.analysis, shared, &around);
    assert_true(around.inferred);
    assert_int_equal(around.cost.total, 100);
    neighbours_free(&around);
    feeding_end(&feeding);
    feeding_end(&original);
}

TEST(a_cycle_is_not_counted_twice)
{
    /* main calls even, which calls odd, even and odd; each call costs 10 itself. */
    static const struct line cycle[] = {
        {"odd", NULL, 20},
        {"odd", "even", 20},
        {"even", NULL, 20},
        {"even", "odd", 40},
        {"main", "even", 40},
        {"main", NULL, 60},
        {0},
    };
    struct feeding feeding = graph_of(cycle);
    feeding_expect(&feeding, (struct query){0}, "main 60\nmain;even 20\nmain;even;odd 20\n");
    assert_int_equal(total_of(&feeding, "main"), 100);
    assert_int_equal(total_of(&feeding, "even"), 40);
    assert_in_range(total_of(&feeding, "odd"), 30, 40);
    feeding_end(&feeding);
}

TEST(self_costs_stay_exact_on_any_graph)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "g"};
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        struct line lines[31] = {0};
        uint64_t self[COUNT_OF(names)] = {0};
        for (size_t i = 0; i + 1 < COUNT_OF(lines); i++) {
            size_t function = random_below(&seed, COUNT_OF(names));
            lines[i] =
                (struct line){names[function], NULL, 1 + random_below(&seed, 1U << round % 30)};
            if (i % 2)
                lines[i].callee = names[random_below(&seed, COUNT_OF(names))];
            else
                self[function] += lines[i].weight;
        }
        struct feeding feeding = graph_of(lines);
        uint64_t whole = feeding_ask(&feeding, (struct query){0})->weight;
        struct table table = analysis_table(feeding.analysis);
        for (size_t i = 0; i < table.count; i++) {
            assert_int_equal(table.rows[i].cost.self, self[table.rows[i].name[0] - 'a']);
            assert_in_range(table.rows[i].cost.total, table.rows[i].cost.self, whole);
        }
        feeding_end(&feeding);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_are_inferred_in_proportion_and_flagged),
        cmocka_unit_test(edges_are_exact_until_filtered_and_survive_a_replay),
        cmocka_unit_test(a_cycle_is_not_counted_twice),
        cmocka_unit_test(self_costs_stay_exact_on_any_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
