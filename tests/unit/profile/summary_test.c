#include "profile/query/summary.h"

#include "base/clock.h"
#include "profile/model/weight.h"
#include "profile/query/timeline.h"
#include "support/feeding.h"
#include "support/profiles.h"
#include "support/unit.h"

static const char *judged(uint64_t user, uint64_t kernel, uint64_t runnable)
{
    struct usage usage = {0};
    usage_add(&usage, &(struct usage_record){1, 100, user, kernel, runnable, 50});
    return verdict_name(verdict_of(&usage));
}

TEST(verdicts_name_the_main_use_of_time)
{
    assert_string_equal(judged(95, 3, 0), "cpu");
    assert_string_equal(judged(390, 10, 20), "cpu");
    assert_string_equal(judged(31, 56, 0), "kernel");
    assert_string_equal(judged(5, 5, 1), "waiting");
    assert_string_equal(judged(100, 0, 100), "starved");
    assert_string_equal(judged(35, 30, 0), "mixed");
    assert_string_equal(verdict_name(verdict_of(&(struct usage){0})), "mixed");
}

static void expect_verdict(const char *lines, struct usage_record usage, const char *expected)
{
    struct feeding feeding = feeding_start(0);
    test_profile_send(lines, feeding.emitter.sink);
    emit_record(&feeding.emitter, &(struct record){RECORD_USAGE, .usage = usage});
    struct summary summary = {0};
    summary_update(&summary, feeding.profile, &(struct query){0});
    assert_string_equal(buffer_text(&summary.verdict_line), expected);
    summary_free(&summary);
    feeding_end(&feeding);
}

TEST(the_verdict_blames_a_function_that_the_user_knows)
{
    const char *lines =
        "main;write;sys_[k];copy_[k] 30\nmain;write;sys_[k] 30\nmain;parse 40\n"
        "main;read;sys_[k];[wait: pipe] 9 event=off-cpu\nmain;nap;[wait: sleep] 1 event=off-cpu";
    expect_verdict(lines, (struct usage_record){100, 100, 40, 60}, "Kernel-bound: write, 60%");
    expect_verdict(lines, (struct usage_record){100, 100, 90, 5}, "CPU-bound: parse, 40%");
    expect_verdict(lines, (struct usage_record){100, 100, 1, 1}, "Waiting: read (pipe), 90%");
    expect_verdict("db::Table<int, long>::scan(char const*) const 5\nsys_[k] 95",
                   (struct usage_record){100, 100, 90, 5},
                   "CPU-bound, spread out: db::Table<>::scan, 5%");
    expect_verdict("load;libc.so!malloc 5\nload;sys_[k] 95", (struct usage_record){100, 100, 90, 5},
                   "CPU-bound: load with its library calls, 100%");
    expect_verdict("load;libc.so!memcmp 30\nmain;libc.so!memcmp 10",
                   (struct usage_record){100, 100, 90, 5}, "CPU-bound: memcmp, 100%, for load");
    expect_verdict("", (struct usage_record){100, 100, .threads = 1}, "Waiting");
    expect_verdict("", (struct usage_record){100, 100}, "Empty: the target has no process");
}

TEST(the_verdict_says_when_a_runtime_mostly_collects_or_compiles)
{
    struct usage_record busy = {100, 100, 90, 5};
    expect_verdict("libjvm.so!WorkerThread::run();a 30\n"
                   "libjvm.so!VM_G1CollectFull::doit();b;fault_[k] 30\nwork_[j] 40",
                   busy, "CPU-bound: garbage collection, 60%");
    expect_verdict("work_[j];v8::internal::Heap::CollectGarbage(int);a 70\nwork_[j] 30", busy,
                   "CPU-bound: garbage collection, 70%");
    expect_verdict("v8::internal::compiler::Typer::Run() 45\nwork_[j] 40\nrest_[j] 15", busy,
                   "CPU-bound: JIT compilation, 45%");
    expect_verdict("libjvm.so!CompileBroker::compiler_thread_loop();a 40\nwork_[j] 60", busy,
                   "CPU-bound: work, 60%");
    expect_verdict("libjvm.so!a 40 thread=other tid=2\nlibjvm.so!b 40 thread=ZWorker#0 tid=3\n"
                   "work_[j] 20",
                   busy, "CPU-bound: garbage collection, 40%");
    expect_verdict("app!WorkerThread::run();app!work 9", busy, "CPU-bound: work, 100%");
}

TEST(spinning_counts_each_sample_once)
{
    struct profile *profile =
        test_profile("work 10\nsched_yield;_raw_spin_lock_[k] 3\n"
                     "gomp_team_barrier_wait_end 2\ngomp_team_barrier_wait_end;task 20");
    struct summary summary = {0};
    summary_update(&summary, profile, &(struct query){0});
    assert_int_equal(summary.spinning.weight, 5);
    assert_string_equal(summary.spinning.entries[0].name, "sched_yield");
    assert_string_equal(summary.hotspots.entries[0].name, "task");
    summary_free(&summary);
    profile_free(profile);
}

TEST(busy_cpus_are_counted_over_time)
{
    struct feeding feeding = feeding_start(0);
    struct sample_record sample = {feeding_time_event(&feeding, EVENT_CPU), .weight = MILLISECOND,
                                   .count = 1};
    for (uint64_t tick = 0; tick <= 1000; tick++) {
        sample.time = SECOND + tick * MILLISECOND;
        for (int cpu = tick < 200 ? 3 : tick < 500 ? tick % 5 == 0 : 1; cpu > 0; cpu--)
            emit_sample(&feeding.emitter, sample);
    }
    struct summary summary = {0};
    summary_update(&summary, feeding.profile, &(struct query){0});
    const uint64_t expected[] = {240 * MILLISECOND, 560 * MILLISECOND, 0, 200 * MILLISECOND};
    assert_int_equal(summary.busy_levels, COUNT_OF(expected));
    assert_memory_equal(summary.busy, expected, sizeof expected);
    summary_free(&summary);
    feeding_end(&feeding);
}

TEST(a_timeline_spreads_waits_and_keeps_a_renamed_thread_in_its_lane)
{
    struct profile *profile =
        test_profile("f 10 thread=sh tid=1 at=50\nsys_[k] 20 thread=cc tid=1 at=400\n"
                     "[wait: lock] 200 event=off-cpu thread=pool tid=2 at=250");
    struct timeline timeline = {0};
    timeline_build(&timeline, profile, &(struct query){0}, 4);
    assert_int_equal(timeline.lanes.count, 2);
    const struct lane *lanes = timeline.lanes.items;
    assert_string_equal(lanes[0].thread.name, "cc");
    assert_int_equal(lanes[0].buckets[0].user, 10);
    assert_int_equal(lanes[0].buckets[3].kernel, 20);
    const uint64_t waiting[] = {50, 100, 50, 0};
    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        assert_int_equal(lanes[1].buckets[i].waiting, waiting[i]);
    assert_int_equal(timeline_bucket_start(&timeline, 3), 300);
    timeline_free(&timeline);
    profile_free(profile);
}

TEST(weights_read_in_their_unit)
{
    const struct event_record time = {.unit = UNIT_NANOSECONDS};
    const struct event_record fraction = {.unit = UNIT_COUNT, .decimals = 4};
    assert_string_equal(weight_text(&time, 12800000).text, "12.8 ms");
    assert_string_equal(weight_change_text(&time, -1500).text, "-1.50 us");
    assert_string_equal(weight_text(&fraction, 2500).text, "0.25");
    assert_string_equal(weight_text(&fraction, 2745678).text, "275");
    assert_string_equal(weight_text(&fraction, 261000000).text, "26.1k");
    assert_string_equal(weight_exact(&fraction, 2745678).text, "274.5678");
    assert_int_equal(weight_share(UINT64_MAX, 3, 3), UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(verdicts_name_the_main_use_of_time),
        cmocka_unit_test(the_verdict_blames_a_function_that_the_user_knows),
        cmocka_unit_test(the_verdict_says_when_a_runtime_mostly_collects_or_compiles),
        cmocka_unit_test(spinning_counts_each_sample_once),
        cmocka_unit_test(busy_cpus_are_counted_over_time),
        cmocka_unit_test(a_timeline_spreads_waits_and_keeps_a_renamed_thread_in_its_lane),
        cmocka_unit_test(weights_read_in_their_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
