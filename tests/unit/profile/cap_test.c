#include "base/clock.h"
#include "base/units.h"
#include "profile/query/compare.h"
#include "profile/query/usage.h"
#include "support/feeding.h"
#include "support/profiles.h"
#include "support/unit.h"

#include <stdio.h>

enum {
    CAP = 1024 * 1024,
    ROUNDS = 60000,
};

static stack_id stack_of(struct feeding *feeding, const char *leaf)
{
    struct emitter *emitter = &feeding->emitter;
    stack_id root = emit_stack(emitter, 0, feeding_function(feeding, "main"));
    return emit_stack(emitter, root, feeding_function(feeding, leaf));
}

static void sample(struct feeding *feeding, uint32_t tid, stack_id stack, uint64_t round)
{
    thread_id thread = emit_thread(&feeding->emitter, (struct thread_record){0, tid, tid, "job"});
    emit_sample(
        &feeding->emitter,
        (struct sample_record){1, thread, stack, 0, SECOND + round * MILLISECOND, MILLISECOND, 1});
}

/* Each round has a steady sample, and one of a new stack in a new process. */
static size_t churn(struct feeding *feeding, bool with_new_names)
{
    size_t most_bytes = 0;
    feeding_time_event(feeding, EVENT_CPU);
    for (uint64_t round = 0, seed = 0; round < ROUNDS; round++) {
        sample(feeding, 1, stack_of(feeding, round < ROUNDS - 2000 ? "steady" : "latest"), round);
        stack_id stack = stack_of(feeding, "churn");
        for (int depth = 0; depth < 4; depth++) {
            char name[32];
            snprintf(name, sizeof name, "f%u",
                     (unsigned)random_below(&seed, with_new_names ? 1000000 : 50));
            stack = emit_stack(&feeding->emitter, stack, feeding_function(feeding, name));
        }
        sample(feeding, (uint32_t)round + 2, stack, round);
        if (round % 200 == 0)
            emit_epoch(&feeding->emitter);
        if (round % 20000 == 0)
            feeding_ask(feeding, (struct query){.window = SECOND});
        most_bytes = MAX(most_bytes, profile_bytes(feeding->profile));
    }
    return most_bytes;
}

static uint64_t total_of(struct feeding *feeding, const char *name)
{
    return test_table_row(analysis_table(feeding->analysis), name)->cost.total / MILLISECOND;
}

static void expect_capped(bool with_new_names)
{
    struct feeding feeding = feeding_start(CAP);
    size_t most_bytes = churn(&feeding, with_new_names);
    assert_in_range(most_bytes, CAP / 16, with_new_names ? CAP + CAP / 4 : CAP);
    const struct totals *totals = feeding_ask(&feeding, (struct query){0});
    assert_int_equal(totals->samples, 2 * ROUNDS);
    assert_int_equal(totals->weight, 2 * ROUNDS * MILLISECOND);
    assert_int_equal(total_of(&feeding, "steady"), ROUNDS - 2000);
    assert_int_equal(total_of(&feeding, "churn"), ROUNDS);
    assert_true(total_of(&feeding, MARKER_OTHER) > 0);
    assert_int_equal(feeding_ask(&feeding, (struct query){.window = SECOND})->samples, 2002);
    assert_int_equal(total_of(&feeding, "main"), 2002);

    struct time_range halves[] = {{0, 30 * SECOND}, {30 * SECOND, 0}};
    uint64_t first = feeding_ask(&feeding, (struct query){.range = halves[0]})->samples;
    assert_int_equal(first + feeding_ask(&feeding, (struct query){.range = halves[1]})->samples,
                     2 * ROUNDS);
    size_t count;
    assert_contains(profile_notices(feeding.profile, &count)->text, "totals are exact");
    feeding_end(&feeding);
}

TEST(endless_new_stacks_and_threads_stay_under_the_cap)
{
    expect_capped(false);
}

TEST(endless_new_names_stay_near_the_cap)
{
    expect_capped(true);
}

/* A stack that hardly ever repeats, of locations that each have `width` frames. */
static stack_id random_stack(struct feeding *feeding, uint32_t width, uint64_t *seed)
{
    stack_id stack = stack_of(feeding, "churn");
    for (int depth = 0; depth < 16; depth++) {
        struct frame frames[8];
        for (uint32_t i = 0; i < width; i++)
            frames[i] = (struct frame){"inner", .flags = FRAME_INLINED};
        frames[0] = (struct frame){random_below(seed, 2) ? "left" : "right"};
        stack = emit_stack(&feeding->emitter, stack,
                           emit_named(&feeding->emitter, 0, 0, (struct frame_list){frames, width}));
    }
    return stack;
}

static void expect_exact_leaves_and_a_small_tree(uint32_t width)
{
    static const char *const leaves[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"};
    struct feeding feeding = feeding_start(CAP);
    feeding_time_event(&feeding, EVENT_CPU);
    for (uint64_t round = 0, seed = 0; round < ROUNDS / 10; round++) {
        location_id leaf = feeding_function(&feeding, leaves[round % COUNT_OF(leaves)]);
        sample(&feeding, 1,
               emit_stack(&feeding.emitter, random_stack(&feeding, width, &seed), leaf), round);
        if (round % 100 != 0)
            continue;
        emit_epoch(&feeding.emitter);
        feeding_ask(&feeding, (struct query){0});
        assert_in_range(analysis_tree(feeding.analysis).count * sizeof(struct tree_node), 1,
                        CAP / 2);
    }
    feeding_ask(&feeding, (struct query){0});
    for (size_t i = 0; i < COUNT_OF(leaves); i++)
        assert_int_equal(test_table_row(analysis_table(feeding.analysis), leaves[i])->cost.self,
                         ROUNDS / 10 / COUNT_OF(leaves) * MILLISECOND);
    assert_int_equal(total_of(&feeding, "churn"), ROUNDS / 10);
    assert_true(total_of(&feeding, MARKER_OTHER) > ROUNDS / 20);
    assert_contains(profile_notices(feeding.profile, &(size_t){0})->text, "(so Children can");
    struct comparison *comparison =
        comparison_new(feeding.analysis, feeding.analysis, false, &(struct error){0});
    assert_contains(comparison_totals(comparison)->caveat, "folded rare stacks");
    comparison_free(comparison);
    feeding_end(&feeding);
}

TEST(folding_keeps_self_weights_and_bounds_the_tree)
{
    expect_exact_leaves_and_a_small_tree(1);
}

TEST(inlined_frames_count_against_the_cap)
{
    expect_exact_leaves_and_a_small_tree(8);
}

TEST(folded_stacks_that_were_cut_stay_cut)
{
    struct feeding feeding = feeding_start(CAP);
    struct emitter *emitter = &feeding.emitter;
    feeding_time_event(&feeding, EVENT_CPU);
    for (uint64_t round = 0, seed = 0; round < ROUNDS / 10; round++) {
        stack_id stack = round % 200 == 0
                             ? emit_stack(emitter, 0, emit_marker(emitter, MARKER_TRUNCATED))
                             : random_stack(&feeding, 1, &seed);
        location_id leaf = feeding_function(&feeding, units_count(round).text);
        sample(&feeding, 1, emit_stack(emitter, stack, leaf), round);
        if (round % 100 == 0)
            emit_epoch(emitter);
    }
    feeding_ask(&feeding, (struct query){0});
    assert_true(total_of(&feeding, MARKER_OTHER) > 0);
    assert_int_equal(analysis_totals(feeding.analysis)->truncated, ROUNDS / 10 / 200);
    feeding_end(&feeding);
}

TEST(the_warning_says_when_self_weights_are_folded_too)
{
    struct feeding feeding = feeding_start(CAP);
    feeding_time_event(&feeding, EVENT_CPU);
    for (uint64_t round = 0, seed = 0; round < ROUNDS / 20; round++) {
        location_id leaf = feeding_function(&feeding, units_count(round).text);
        sample(&feeding, 1, emit_stack(&feeding.emitter, random_stack(&feeding, 1, &seed), leaf),
               round);
        if (round % 100 == 0)
            emit_epoch(&feeding.emitter);
    }
    feeding_ask(&feeding, (struct query){0});
    assert_true(test_table_row(analysis_table(feeding.analysis), MARKER_OTHER)->cost.self > 0);
    assert_contains(profile_notices(feeding.profile, &(size_t){0})->text, "Self and Children");
    feeding_end(&feeding);
}

TEST(a_steady_target_loses_only_old_times)
{
    struct feeding feeding = feeding_start(CAP / 4);
    feeding_time_event(&feeding, EVENT_CPU);
    for (uint64_t round = 0; round < ROUNDS; round++)
        sample(&feeding, 1, stack_of(&feeding, round / 500 == 40 ? "spike" : "steady"), round);
    assert_in_range(profile_bytes(feeding.profile), 1, CAP / 4);
    feeding_expect(&feeding, (struct query){0}, "main;spike 500000000\nmain;steady 59500000000\n");
    feeding_ask(&feeding, (struct query){.range = {20 * SECOND, 20 * SECOND + 500 * MILLISECOND}});
    assert_in_range(total_of(&feeding, "spike"), 350, 500);
    feeding_end(&feeding);
}

TEST(old_usage_is_merged_and_keeps_its_sums)
{
    struct feeding feeding = feeding_start(0);
    for (uint64_t i = 1; i <= 100000; i++)
        emit_record(&feeding.emitter,
                    &(struct record){RECORD_USAGE, .usage = {i * 100, 100, i <= 50000 ? 100 : 0}});
    assert_in_range(profile_bytes(feeding.profile), 1, CAP / 2);
    assert_int_equal(profile_usage(feeding.profile, (struct time_range){0}).user, 5000000);
    assert_in_range(profile_usage(feeding.profile, (struct time_range){5100000}).waiting, 4899000,
                    4900000);
    feeding_end(&feeding);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endless_new_stacks_and_threads_stay_under_the_cap),
        cmocka_unit_test(endless_new_names_stay_near_the_cap),
        cmocka_unit_test(folding_keeps_self_weights_and_bounds_the_tree),
        cmocka_unit_test(inlined_frames_count_against_the_cap),
        cmocka_unit_test(folded_stacks_that_were_cut_stay_cut),
        cmocka_unit_test(the_warning_says_when_self_weights_are_folded_too),
        cmocka_unit_test(a_steady_target_loses_only_old_times),
        cmocka_unit_test(old_usage_is_merged_and_keeps_its_sums),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
