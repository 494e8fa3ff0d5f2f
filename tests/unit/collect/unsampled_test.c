/* The accounts of CPU time that no sample reached, on made-up threads. */
#include "collect/unsampled.h"

#include "base/clock.h"
#include "support/unit.h"

enum {
    PID = 100,
    THREADS = 300,
    ROUNDS = 40
};

#define ROUND (250 * MILLISECOND)

struct bench {
    struct sink sink;
    struct emitter emitter;
    struct ingest *ingest;
    struct unsampled *unsampled;
    uint64_t now;
    uint32_t place_of_thread[THREADS + 2];
    uint64_t weights[THREADS + 1]; /* by tid - PID; the last is the process's own */
    uint64_t total;
};

static bool keep(struct sink *sink, const struct record *record)
{
    struct bench *bench = CONTAINER_OF(sink, struct bench, sink);
    if (record->kind == RECORD_THREAD) {
        assert_int_equal(record->thread.pid, PID);
        bench->place_of_thread[record->thread.id] =
            record->thread.tid ? record->thread.tid - PID : THREADS;
    } else if (record->kind == RECORD_SAMPLE) {
        assert_int_equal(record->sample.count, 0);
        assert_in_range(record->sample.time, bench->now - ROUND, bench->now);
        bench->weights[bench->place_of_thread[record->sample.thread]] += record->sample.weight;
        bench->total += record->sample.weight;
    }
    return true;
}

static void bench_start(struct bench *bench, bool is_random)
{
    *bench = (struct bench){.sink.put = keep, .emitter.sink = &bench->sink, .now = SECOND};
    bench->ingest = ingest_new(&(struct ingest_options){0}, &bench->emitter);
    ingest_add_event(bench->ingest, &(struct perf_event_attr){0}, 1, NULL);
    bench->unsampled = unsampled_new(bench->ingest, &bench->emitter, 1, is_random, bench->now);
}

static void bench_end(struct bench *bench)
{
    unsampled_free(bench->unsampled);
    ingest_free(bench->ingest);
    emitter_free(&bench->emitter);
}

static void run(struct bench *bench, uint32_t thread, uint64_t time, uint64_t samples)
{
    struct perf_record sample = {PERF_RECORD_SAMPLE, .pid = PID, .tid = PID + thread,
                                 .sample.period = MILLISECOND};
    while (samples-- > 0)
        unsampled_see(bench->unsampled, &sample);
    unsampled_credit(bench->unsampled, PID, PID + thread, (int64_t)time);
}

static void end_round(struct bench *bench, uint64_t rest)
{
    unsampled_inherit(bench->unsampled, (int64_t)rest);
    unsampled_settle(bench->unsampled, bench->now += ROUND);
}

TEST(a_lack_goes_to_the_thread_that_has_it)
{
    struct bench bench;
    bench_start(&bench, false);
    for (int round = 0; round < ROUNDS; round++) {
        run(&bench, 0, ROUND, 250);
        run(&bench, 1, ROUND, 50);
        end_round(&bench, 0);
    }
    assert_int_equal(bench.total, ROUNDS * (200 * MILLISECOND));
    assert_int_equal(bench.weights[1], bench.total);
    bench_end(&bench);
}

TEST(chance_among_many_threads_is_no_lack)
{
    struct bench bench;
    bench_start(&bench, true);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        for (uint32_t thread = 0; thread < THREADS; thread++)
            run(&bench, thread, MILLISECOND / 4, hash_pair(round, thread) % 4 == 0);
        end_round(&bench, 0);
    }
    assert_int_equal(bench.total, 0);
    bench_end(&bench);
}

TEST(the_rest_counts_only_if_a_child_has_ended_and_goes_to_its_parent)
{
    struct bench bench;
    bench_start(&bench, false);
    run(&bench, 0, 100 * MILLISECOND, 100);
    end_round(&bench, 50 * MILLISECOND);
    assert_int_equal(bench.total, 0);
    struct perf_record exit = {PERF_RECORD_EXIT, .pid = 7, .tid = 7, .other = {PID, PID}};
    unsampled_see(bench.unsampled, &exit);
    end_round(&bench, 50 * MILLISECOND);
    assert_int_equal(bench.weights[THREADS], 50 * MILLISECOND);
    bench_end(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lack_goes_to_the_thread_that_has_it),
        cmocka_unit_test(chance_among_many_threads_is_no_lack),
        cmocka_unit_test(the_rest_counts_only_if_a_child_has_ended_and_goes_to_its_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
