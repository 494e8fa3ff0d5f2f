/* Waits on a made-up timeline. A wait's kind stands for its stack here. */
#include "collect/waits/waiters.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/waits/wait_pace.h"
#include "support/unit.h"

enum {
    TID = 7,
    MOST_IDS = 64
};

struct bench {
    struct sink sink;
    struct emitter emitter;
    struct ingest *ingest;
    struct wait_looker looker;
    struct waiters *waiters;
    uint64_t now;
    enum wait_kind asleep_in;
    enum look_result state;
    const char *marker;
    bool is_unnamed_yet;

    enum wait_kind kind_of_location[MOST_IDS];
    enum wait_kind kind_of_stack[MOST_IDS];
    uint64_t weights[WAIT_KIND_COUNT];
    uint64_t total;
    uint64_t count;
    uint64_t ran;
    bool saw_marker;
};

static bool keep(struct sink *sink, const struct record *record)
{
    struct bench *bench = CONTAINER_OF(sink, struct bench, sink);
    if (record->kind == RECORD_LOCATION && record->location.frames.count > 0) {
        bench->saw_marker |=
            bench->marker && text_equal(record->location.frames.items[0].name, bench->marker);
        for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
            if (text_equal(record->location.frames.items[0].name, wait_kind_marker(kind)))
                bench->kind_of_location[record->location.id] = kind;
        }
    } else if (record->kind == RECORD_STACK) {
        bench->kind_of_stack[record->stack.id] = bench->kind_of_location[record->stack.location];
    } else if (record->kind == RECORD_SAMPLE) {
        bench->weights[bench->kind_of_stack[record->sample.stack]] += record->sample.weight;
        bench->total += record->sample.weight;
        bench->count += record->sample.count;
    }
    return true;
}

static enum look_result look(struct wait_looker *looker, struct wait_look *wanted)
{
    const struct bench *bench = CONTAINER_OF(looker, struct bench, looker);
    wanted->subject = (struct wait_subject){bench->asleep_in, bench->marker,
                                            .is_unnamed_yet = bench->is_unnamed_yet};
    wanted->time = bench->now + 10 * MICROSECOND;
    return bench->state;
}

static void add_run(struct wait_looker *looker, __attribute__((unused)) const struct thread *thread,
                    uint64_t time)
{
    CONTAINER_OF(looker, struct bench, looker)->ran += time;
}

static void bench_start(struct bench *bench, uint64_t switch_period)
{
    *bench = (struct bench){.sink.put = keep,
                            .emitter.sink = &bench->sink,
                            .looker = {.look = look, .ran = add_run},
                            .now = SECOND};
    bench->ingest = ingest_new(&(struct ingest_options){0}, &bench->emitter);
    bench->waiters = waiters_new(bench->ingest, &bench->emitter, 1, 2, &bench->looker);
    waiters_set_switch_period(bench->waiters, switch_period);
}

static void bench_end(struct bench *bench)
{
    waiters_report(bench->waiters, bench->now, true);
    waiters_free(bench->waiters);
    ingest_free(bench->ingest);
    emitter_free(&bench->emitter);
}

static struct perf_record record_of(const struct bench *bench, uint32_t type, uint16_t misc)
{
    return (struct perf_record){
        .type = type, .misc = misc, .pid = TID, .tid = TID, .time = bench->now};
}

static void block(struct bench *bench, enum wait_kind kind, bool is_sampled)
{
    struct perf_record record = record_of(bench, PERF_RECORD_SAMPLE, 0);
    if (is_sampled)
        waiters_see_switch_sample(bench->waiters, &record, kind);
    record = record_of(bench, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT);
    waiters_see(bench->waiters, &record);
    bench->asleep_in = kind;
}

static void wake_after(struct bench *bench, uint64_t duration)
{
    bench->now += duration;
    struct perf_record record = record_of(bench, PERF_RECORD_SWITCH, 0);
    waiters_see(bench->waiters, &record);
}

TEST(an_open_wait_goes_out_in_parts_that_count_once_and_outlive_an_epoch)
{
    struct bench bench;
    bench_start(&bench, 1);
    block(&bench, WAIT_PIPE, true);
    waiters_look(bench.waiters, bench.now, 1); /* for the name of its file */
    waiters_report(bench.waiters, bench.now += SECOND, false);
    assert_int_equal(bench.weights[WAIT_PIPE], SECOND);
    emit_epoch(&bench.emitter);
    memset(bench.kind_of_stack, 0, sizeof bench.kind_of_stack);
    wake_after(&bench, 2 * SECOND);
    bench_end(&bench);
    assert_int_equal(bench.weights[WAIT_PIPE], 3 * SECOND);
    assert_int_equal(bench.count, 1);
}

TEST(a_socket_that_cannot_be_named_at_once_is_asked_for_again)
{
    for (int is_sampled = 0; is_sampled <= 1; is_sampled++) {
        struct bench bench;
        bench_start(&bench, (uint64_t)is_sampled);
        block(&bench, WAIT_NETWORK, is_sampled);
        bench.is_unnamed_yet = true;
        waiters_look(bench.waiters, bench.now, 1);
        waiters_report(bench.waiters, bench.now += SECOND, false);
        assert_int_equal(bench.total, 0);
        bench.is_unnamed_yet = false;
        bench.marker = "[peer: db]";
        waiters_look(bench.waiters, bench.now, 1);
        wake_after(&bench, SECOND);
        bench_end(&bench);
        assert_true(bench.saw_marker);
        assert_int_equal(bench.weights[WAIT_NETWORK], 2 * SECOND);
    }
}

TEST(running_time_completes_the_lifetime)
{
    struct bench bench;
    bench_start(&bench, 0);
    waiters_assume_asleep(bench.waiters, TID, TID, bench.now);
    for (int round = 0; round < 3; round++) {
        bench.now += 100 * MILLISECOND;
        struct perf_record sample = record_of(&bench, PERF_RECORD_SAMPLE, 0);
        sample.sample.period = 30 * MILLISECOND;
        waiters_see_clock_sample(bench.waiters, &sample);
        block(&bench, WAIT_SLEEP, true);
        waiters_report(bench.waiters, bench.now, false);
        wake_after(&bench, SECOND);
    }
    bench.now += 5 * MILLISECOND;
    bench_end(&bench);
    assert_int_equal(bench.weights[WAIT_SLEEP], 3 * SECOND);
    assert_int_equal(bench.ran, 305 * MILLISECOND);
}

TEST(a_switch_that_the_clock_has_counted_is_no_wait)
{
    struct bench bench;
    bench_start(&bench, 1);
    wake_after(&bench, 0);
    for (int round = 0; round < 100; round++) {
        bench.now += 10 * MICROSECOND;
        struct perf_record sample = record_of(&bench, PERF_RECORD_SAMPLE, 0);
        sample.sample.period = 14 * MICROSECOND;
        waiters_see_clock_sample(bench.waiters, &sample);
        block(&bench, WAIT_PIPE, true);
        wake_after(&bench, 20 * MICROSECOND);
    }
    bench_end(&bench);
    assert_int_equal(bench.total, 100 * (10 + 20 - 14) * MICROSECOND);
}

TEST(after_late_looks_missed_waits_get_no_stack)
{
    for (int late = 0; late <= 1; late++) {
        struct bench bench;
        bench_start(&bench, 0);
        waiters_set_looks_late(bench.waiters, late);
        for (int round = 0; round < 10; round++) {
            block(&bench, WAIT_PIPE, false);
            wake_after(&bench, MILLISECOND);
            block(&bench, WAIT_SLEEP, false);
            waiters_look(bench.waiters, bench.now, 1);
            wake_after(&bench, MILLISECOND);
        }
        bench_end(&bench);
        assert_int_equal(bench.weights[WAIT_SLEEP], (late ? 10 : 20) * MILLISECOND);
        assert_int_equal(bench.total, 20 * MILLISECOND);
    }
}

TEST(a_look_counts_only_if_the_thread_slept_through_it)
{
    struct bench bench;
    bench_start(&bench, 0);
    block(&bench, WAIT_LOCK, false);
    waiters_look(bench.waiters, bench.now += MILLISECOND, 1);
    wake_after(&bench, MICROSECOND);
    block(&bench, WAIT_SLEEP, false);
    waiters_look(bench.waiters, bench.now, 1);
    wake_after(&bench, SECOND);
    bench_end(&bench);
    assert_int_equal(bench.weights[WAIT_LOCK], 0);
    assert_int_equal(bench.weights[WAIT_SLEEP], SECOND);
    assert_int_equal(bench.weights[WAIT_OTHER], MILLISECOND + MICROSECOND);
}

TEST(a_thread_from_before_the_attach_waits_only_if_it_is_found_asleep)
{
    for (enum look_result found = LOOK_ASLEEP; found <= LOOK_GONE; found++) {
        struct bench bench;
        bench_start(&bench, 1);
        bench.state = found;
        bench.asleep_in = WAIT_POLL;
        waiters_assume_asleep(bench.waiters, TID, TID, bench.now);
        assert_int_equal(waiters_look(bench.waiters, bench.now, 10), 1);
        bench.now += SECOND;
        bench_end(&bench);
        assert_int_equal(bench.total, found == LOOK_ASLEEP ? SECOND : 0);
    }
}

TEST(no_wait_is_made_up_across_lost_records)
{
    struct bench bench;
    bench_start(&bench, 1);
    block(&bench, WAIT_PIPE, true);
    waiters_distrust(bench.waiters, bench.now += 10 * SECOND);
    wake_after(&bench, MILLISECOND);
    bench_end(&bench);
    assert_int_equal(bench.total, MILLISECOND);
}

/* A loop of 5 short waits for a lock, 1 longer one for a pipe, and now and then a long sleep. */
static void run_loop(uint64_t switch_period, uint64_t look_interval)
{
    struct bench bench;
    bench_start(&bench, switch_period);
    struct wait_pace pace = {.method = {switch_period, look_interval}};
    uint64_t truth[WAIT_KIND_COUNT] = {0};
    uint64_t next_look = bench.now;
    uint64_t start = bench.now;
    for (uint64_t i = 1; i <= 60000; i++) {
        enum wait_kind kind = i % 600 == 0 ? WAIT_SLEEP : i % 6 == 0 ? WAIT_PIPE : WAIT_LOCK;
        uint64_t length = MICROSECOND * (kind == WAIT_SLEEP  ? 30000
                                         : kind == WAIT_PIPE ? 700
                                                             : 200);
        uint64_t end = bench.now + length;
        truth[kind] += length;
        block(&bench, kind, switch_period && i % switch_period == 0);
        for (; next_look < end; next_look += wait_pace_pause(&pace))
            waiters_look(bench.waiters, bench.now = next_look, 1);
        wake_after(&bench, end - bench.now);
        if (i % 1000 == 0)
            waiters_report(bench.waiters, bench.now, false);
    }
    bench_end(&bench);
    assert_int_equal(bench.total, bench.now - start);
    uint64_t margin = bench.total / 50;
    for (enum wait_kind kind = WAIT_LOCK; kind < WAIT_KIND_COUNT; kind++)
        assert_in_range(bench.weights[kind] + margin, truth[kind], truth[kind] + 2 * margin);
}

TEST(thinned_stacks_keep_the_total_exact_and_the_shares_fair)
{
    run_loop(7, 10 * MILLISECOND);
}

TEST(so_do_looks_alone)
{
    run_loop(0, MILLISECOND);
}

TEST(the_period_rises_with_the_switch_rate_and_comes_back)
{
    struct wait_pace pace = {.method.switch_period = 1};
    for (uint64_t i = 0; i < 1000; i++)
        wait_pace_count_sample(&pace, i * MILLISECOND, 1);
    assert_int_equal(pace.method.switch_period, 1);
    for (uint64_t i = 0; i < 200; i++)
        wait_pace_count_sample(&pace, SECOND + i * 5 * MICROSECOND, 1);
    assert_in_range(pace.method.switch_period, 100, 110);
    wait_pace_review(&pace, (struct wait_tally){.switches = 100}, SECOND);
    assert_int_equal(pace.method.switch_period, 1);
}

TEST(kernel_functions_tell_the_kind)
{
    struct wait_kinds kinds = {0};
    const char *symbols[] = {"100 T schedule\n",         "200 T io_schedule\n",
                             "300 t pipe_read.isra.0\n", "380 d some_data\n",
                             "400 T handle_mm_fault\n",  "500 t pipe_readers\n"};
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        assert_true(wait_kinds_add_symbol(&kinds, symbols[i]));
    assert_false(wait_kinds_add_symbol(&kinds, "600 T _etext\n"));
    const struct {
        uint64_t chain[4];
        enum wait_kind kind;
    } cases[] = {{{PERF_CONTEXT_KERNEL, 0x110, 0x400}, WAIT_PIPE},
                 {{0x110, 0x210}, WAIT_DISK},
                 {{0x110, 0x210, 0x410}, WAIT_PAGE_FAULT},
                 {{0x110, 0x510, PERF_CONTEXT_USER, 0x210}, WAIT_OTHER}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(
            wait_kind_of_callchain(&kinds, cursor_over(cases[i].chain, sizeof cases[i].chain)),
            cases[i].kind);
    wait_kinds_free(&kinds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_open_wait_goes_out_in_parts_that_count_once_and_outlive_an_epoch),
        cmocka_unit_test(a_socket_that_cannot_be_named_at_once_is_asked_for_again),
        cmocka_unit_test(running_time_completes_the_lifetime),
        cmocka_unit_test(a_switch_that_the_clock_has_counted_is_no_wait),
        cmocka_unit_test(after_late_looks_missed_waits_get_no_stack),
        cmocka_unit_test(a_look_counts_only_if_the_thread_slept_through_it),
        cmocka_unit_test(a_thread_from_before_the_attach_waits_only_if_it_is_found_asleep),
        cmocka_unit_test(no_wait_is_made_up_across_lost_records),
        cmocka_unit_test(thinned_stacks_keep_the_total_exact_and_the_shares_fair),
        cmocka_unit_test(so_do_looks_alone),
        cmocka_unit_test(the_period_rises_with_the_switch_rate_and_comes_back),
        cmocka_unit_test(kernel_functions_tell_the_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
