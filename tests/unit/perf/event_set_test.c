/* Twins, throttling and old kernels, on made-up records: none can be had at will from a kernel. */
#include "perf/attachment_internal.h"

#include "base/clock.h"
#include "support/unit.h"

#include <errno.h>

enum {
    OWN_ID = 11,
    INHERITED_ID = 12,
    FOREIGN_ID = 99
};

struct bench {
    struct sink sink;
    struct emitter emitter;
    struct attachment attachment;
    struct event_set set;
    uint64_t throttled;
    bool was_warned;
};

static bool keep(struct sink *sink, const struct record *record)
{
    struct bench *bench = CONTAINER_OF(sink, struct bench, sink);
    if (record->kind == RECORD_LOST && record->lost.cause == LOST_TO_THROTTLE)
        bench->throttled += record->lost.count;
    bench->was_warned |= record->kind == RECORD_NOTICE;
    return true;
}

static void bench_start(struct bench *bench)
{
    *bench = (struct bench){.sink.put = keep,
                            .emitter.sink = &bench->sink,
                            .attachment.emitter = &bench->emitter,
                            .set = {.attachment = &bench->attachment, .may_double = true}};
    VEC_PUSH(&bench->attachment.rings.each, (struct cpu_ring){.cpu = 0});
    struct set_member wish = {
        .attr = {.freq = 1, .sample_freq = 10000}, .name = "cycles", .event = 1};
    VEC_PUSH(&bench->set.members,
             (struct open_member){.wish = wish, .throttle.longest_pause = 4 * MILLISECOND});
    map_put(&bench->set.member_of_id, OWN_ID, 0, 1);
    map_put(&bench->set.member_of_id, INHERITED_ID, 0, 1);
}

static void bench_end(struct bench *bench)
{
    VEC_EACH (member, &bench->set.members)
        throttle_free(&member->throttle);
    VEC_FREE(&bench->set.members);
    VEC_FREE(&bench->attachment.rings.each);
    map_free(&bench->set.member_of_id);
    map_free(&bench->set.source);
    emitter_free(&bench->emitter);
}

static bool admits(struct bench *bench, uint32_t type, uint64_t id, uint32_t tid, uint64_t time)
{
    struct perf_record record = {
        .type = type, .id = id, .tid = tid, .cpu_plus_one = 1, .time = time};
    return event_set_admit(&bench->set, &record);
}

TEST(a_thread_with_two_copies_of_an_event_counts_once)
{
    struct bench bench;
    bench_start(&bench);
    assert_true(admits(&bench, PERF_RECORD_SAMPLE, INHERITED_ID, 5, 1));
    assert_false(admits(&bench, PERF_RECORD_SAMPLE, OWN_ID, 5, 2));
    assert_true(admits(&bench, PERF_RECORD_SAMPLE, INHERITED_ID, 5, 3));
    assert_true(admits(&bench, PERF_RECORD_SAMPLE, OWN_ID, 6, 4));
    assert_true(admits(&bench, PERF_RECORD_SAMPLE, FOREIGN_ID, 5, 5));
    /* The next thread with that number may have the other copy alone. */
    admits(&bench, PERF_RECORD_EXIT, FOREIGN_ID, 5, 6);
    assert_true(admits(&bench, PERF_RECORD_SAMPLE, OWN_ID, 5, 7));
    bench_end(&bench);
}

TEST(throttled_time_is_counted_as_lost_samples)
{
    struct bench bench;
    bench_start(&bench);
    event_set_report_throttling(&bench.set);
    assert_false(bench.was_warned);
    admits(&bench, PERF_RECORD_THROTTLE, OWN_ID, 5, SECOND);
    admits(&bench, PERF_RECORD_UNTHROTTLE, OWN_ID, 5, SECOND + 3 * MILLISECOND);
    event_set_report_throttling(&bench.set);
    assert_int_equal(bench.throttled, 30);
    assert_true(bench.was_warned);
    /* A thread that sleeps while throttled misses nothing beyond one tick. */
    admits(&bench, PERF_RECORD_THROTTLE, OWN_ID, 5, 2 * SECOND);
    admits(&bench, PERF_RECORD_UNTHROTTLE, OWN_ID, 5, 9 * SECOND);
    event_set_report_throttling(&bench.set);
    assert_int_equal(bench.throttled, 30 + 40);
    bench_end(&bench);
}

/* The samples that a leader, its sibling and an event outside the group miss in 3 ms. */
static uint64_t missed_beside_a_leader(bool throttles_groups)
{
    struct bench bench;
    bench_start(&bench);
    bench.set.throttles_groups = throttles_groups;
    struct open_member other = bench.set.members.items[0];
    VEC_PUSH(&bench.set.members, other);
    VEC_PUSH(&bench.set.members, other);
    bench.set.members.items[1].wish.joins_group = true;
    admits(&bench, PERF_RECORD_THROTTLE, OWN_ID, 5, SECOND);
    admits(&bench, PERF_RECORD_UNTHROTTLE, OWN_ID, 5, SECOND + 3 * MILLISECOND);
    event_set_report_throttling(&bench.set);
    bench_end(&bench);
    return bench.throttled;
}

TEST(a_throttled_leader_speaks_for_its_group_where_groups_pause_as_one)
{
    assert_int_equal(missed_beside_a_leader(false), 30);
    assert_int_equal(missed_beside_a_leader(true), 30 + 30);
}

TEST(rare_refusals_have_their_own_cures)
{
    static const struct {
        int number;
        struct perf_event_attr attr;
        const char *cure;
    } cases[] = {
        {ENOSYS, {.sample_type = PERF_SAMPLE_STACK_USER}, "--call-graph fp"},
        {EINTR, {.type = PERF_TYPE_TRACEPOINT}, "disable it in tracefs"},
        {EINVAL,
         {.type = PERF_TYPE_BREAKPOINT, .exclude_kernel = 1, .bp_addr = 0xffffffff81000000},
         "CAP_SYS_ADMIN"},
    };
    struct perf_place self = {.cpu = PERF_ANY};
    if (perf_try_place(self) != 0)
        SKIP_BECAUSE("perf events are refused here, and that is explained first");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};
        perf_explain(cases[i].number, &cases[i].attr, self, "event", &error);
        assert_non_null(strstr(error.text, cases[i].cure));
    }
}

TEST(an_old_kernels_losses_count_against_every_member)
{
    struct bench bench;
    bench_start(&bench);
    event_set_admit(&bench.set, &(struct perf_record){.type = PERF_RECORD_LOST, .lost = 7});
    assert_int_equal(event_set_lost(&bench.set, 0), 7);
    bench_end(&bench);
}

TEST(a_fork_under_a_probe_is_warned_of_where_the_kernel_may_trade_events)
{
    struct bench bench;
    bench_start(&bench);
    struct set_member *probe = &bench.set.members.items[0].wish;
    probe->is_uprobe = true;
    probe->attr = (struct perf_event_attr){.inherit = 1, .sample_type = PERF_SAMPLE_READ};
    struct perf_record thread = {.type = PERF_RECORD_FORK, .pid = 5, .other.pid = 5, .time = 1};
    struct perf_record process = {.type = PERF_RECORD_FORK, .pid = 6, .other.pid = 5, .time = 2};
    event_set_admit(&bench.set, &process);
    assert_true(perf_drop_newest_option(&probe->attr));
    event_set_admit(&bench.set, &thread);
    assert_false(bench.was_warned);
    event_set_admit(&bench.set, &process);
    assert_true(bench.was_warned);
    bench_end(&bench);
}

TEST(optional_bits_are_dropped_newest_first)
{
    struct perf_event_attr attr = {
        .read_format = PERF_READ_LOST | PERF_FORMAT_ID, .build_id = 1, .ksymbol = 1, .mmap2 = 1};
    assert_true(perf_drop_newest_option(&attr));
    assert_true(attr.read_format == PERF_FORMAT_ID && attr.build_id);
    assert_true(perf_drop_newest_option(&attr));
    assert_true(!attr.build_id && attr.ksymbol);
    assert_true(perf_drop_newest_option(&attr));
    assert_false(perf_drop_newest_option(&attr));
    assert_true(attr.mmap2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_with_two_copies_of_an_event_counts_once),
        cmocka_unit_test(throttled_time_is_counted_as_lost_samples),
        cmocka_unit_test(a_throttled_leader_speaks_for_its_group_where_groups_pause_as_one),
        cmocka_unit_test(rare_refusals_have_their_own_cures),
        cmocka_unit_test(an_old_kernels_losses_count_against_every_member),
        cmocka_unit_test(a_fork_under_a_probe_is_warned_of_where_the_kernel_may_trade_events),
        cmocka_unit_test(optional_bits_are_dropped_newest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
