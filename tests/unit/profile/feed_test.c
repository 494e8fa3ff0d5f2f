#include "profile/model/calls.h"
#include "profile/query/replay.h"
#include "support/feeding.h"
#include "support/profiles.h"
#include "support/unit.h"

static const struct query everything;

static void sample_in(struct feeding *feeding, const char *function, struct sample_record sample)
{
    sample.stack = emit_stack(&feeding->emitter, 0, feeding_function(feeding, function));
    emit_sample(&feeding->emitter, sample);
}

static void send_names(struct feeding *feeding, module_id module, enum name_quality quality,
                       struct frame_list frames)
{
    emit_record(&feeding->emitter,
                &(struct record){.kind = RECORD_NAMES, .names = {module, 0x40, quality, frames}});
}

static module_id sample_address(struct feeding *feeding, struct module_record record)
{
    struct emitter *emitter = &feeding->emitter;
    module_id module = emit_module(emitter, record);
    stack_id caller = emit_stack(emitter, 0, emit_address(emitter, module, 0x40));
    stack_id stack = emit_stack(emitter, caller, feeding_function(feeding, "leaf"));
    emit_sample(emitter, (struct sample_record){feeding_time_event(feeding, EVENT_CPU), 0, stack,
                                                .weight = 5});
    return module;
}

TEST(later_names_relabel_earlier_samples_even_after_an_epoch)
{
    struct feeding feeding = feeding_start(0);
    module_id module = sample_address(&feeding, (struct module_record){.path = "/bin/app"});
    feeding_expect(&feeding, everything, "app+0x40;leaf 5\n");
    emit_epoch(&feeding.emitter);
    struct frame frames[] = {{"outer"}, {"inner", .flags = FRAME_INLINED}};
    send_names(&feeding, module, NAME_DEBUG, (struct frame_list){frames, 2});
    assert_string_equal(analysis_table(feeding.analysis).rows[1].name, "app+0x40");
    feeding_expect(&feeding, everything, "outer;inner;leaf 5\n");
    send_names(&feeding, module, NAME_SYMBOL, (struct frame_list){frames, 1});
    feeding_expect(&feeding, everything, "outer;inner;leaf 5\n");
    feeding_end(&feeding);
}

TEST(modules_of_two_streams_are_one_only_by_build_id)
{
    struct feeding feeding = feeding_start(0);
    struct module_record module = {.path = "/bin/app", .build_id = {1, {7}}};
    sample_address(&feeding, module);
    feeding_next_stream(&feeding);
    send_names(&feeding, sample_address(&feeding, module), NAME_SYMBOL,
               (struct frame_list){&(struct frame){"named"}, 1});
    feeding_next_stream(&feeding);
    sample_address(&feeding, (struct module_record){.path = "/bin/app"});
    feeding_expect(&feeding, everything, "app+0x40;leaf 5\nnamed;leaf 10\n");
    feeding_end(&feeding);
}

TEST(events_merge_by_name_and_unit_across_decimals)
{
    struct feeding feeding = feeding_start(0);
    struct event_record event = {.flags = EVENT_HAS_COUNTS, .name = "cost", .unit = UNIT_COUNT};
    sample_in(&feeding, "f",
              (struct sample_record){emit_event(&feeding.emitter, event), .weight = 3});
    sample_in(&feeding, "twin",
              (struct sample_record){emit_event(&feeding.emitter, event), .weight = 1});
    feeding_next_stream(&feeding);
    event = (struct event_record){.name = "cost", .unit = UNIT_COUNT, .decimals = 2};
    sample_in(&feeding, "f",
              (struct sample_record){emit_event(&feeding.emitter, event), .weight = 25});
    event.unit = UNIT_BYTES;
    sample_in(&feeding, "g",
              (struct sample_record){emit_event(&feeding.emitter, event), .weight = 9});
    feeding_next_stream(&feeding);
    event = (struct event_record){.name = "cost", .unit = UNIT_COUNT};
    sample_in(&feeding, "f",
              (struct sample_record){emit_event(&feeding.emitter, event), .weight = 1});
    feeding_expect(&feeding, everything, "f 425\n");
    assert_int_equal(profile_event(feeding.profile, 1)->decimals, 2);
    assert_false(profile_event(feeding.profile, 1)->flags & EVENT_HAS_COUNTS);
    feeding_expect(&feeding, (struct query){.event = "cost#2"}, "twin 1\n");
    feeding_expect(&feeding, (struct query){.event = "cost#3"}, "g 9\n");
    feeding_end(&feeding);
}

TEST(streams_follow_each_other_in_time)
{
    struct feeding feeding = feeding_start(0);
    test_profile_send("first 1 at=500\nfirst 1 at=1000", feeding.emitter.sink);
    feeding_next_stream(&feeding);
    test_profile_send("second 1 at=500", feeding.emitter.sink);
    assert_int_equal(profile_duration(feeding.profile), 1501);
    feeding_expect(&feeding, (struct query){.range = {1001}}, "second 1\n");
    feeding_end(&feeding);
}

TEST(inconsistent_records_are_refused)
{
    static const struct record bad[] = {
        {RECORD_SAMPLE, .sample = {.event = 0}},
        {RECORD_SAMPLE, .sample = {.event = 2}},
        {RECORD_SAMPLE, .sample = {.event = 1, .thread = 1}},
        {RECORD_SAMPLE, .sample = {.event = 1, .stack = 2}},
        {RECORD_SAMPLE, .sample = {.event = 1, .time = UINT64_MAX}},
        {RECORD_SAMPLE, .sample = {.event = 1, .weight = INT64_MAX}},
        {RECORD_STACK, .stack = {2, 2, 1}},
        {RECORD_STACK, .stack = {2, 1, 0}},
        {RECORD_STACK, .stack = {3, 1, 1}},
        {RECORD_LOCATION, .location = {2, 1}},
        {RECORD_NAMES, .names = {1}},
        {RECORD_EVENT, .event = {3}},
        {RECORD_EVENT, .event = {2, .decimals = 20}},
        {RECORD_THREAD, .thread = {0}},
        {RECORD_EDGE, .edge = {1, 1, 2}},
        {RECORD_LOST, .lost = {2}},
        {RECORD_USAGE, .usage = {1, 1, UINT64_MAX}},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct feeding feeding = feeding_start(0);
        sample_in(&feeding, "f",
                  (struct sample_record){feeding_time_event(&feeding, EVENT_CPU), .weight = 1});
        assert_false(sink_put(feeding.emitter.sink, &bad[i]));
        assert_contains(profile_feed_error(feeding.feed)->text, "; ");
        feeding_expect(&feeding, everything, "f 1\n");
        feeding_end(&feeding);
    }
}

TEST(wall_time_starts_when_waits_do)
{
    struct feeding feeding = feeding_start(0);
    event_id cpu = feeding_time_event(&feeding, EVENT_CPU);
    sample_in(&feeding, "early", (struct sample_record){cpu, .time = 1000, .weight = 10});
    struct event_record waits = {
        0, EVENT_WAIT, 0, EVENT_NAME_WAIT, UNIT_NANOSECONDS, .since = 2000};
    event_id wait = emit_event(&feeding.emitter, waits);
    sample_in(&feeding, "nap", (struct sample_record){wait, .time = 2500, .weight = 500});
    sample_in(&feeding, "late", (struct sample_record){cpu, .time = 2510, .weight = 10});
    feeding_expect(&feeding, (struct query){.mode = MODE_WALL}, "late 10\nnap 500\n");
    assert_int_equal(analysis_totals(feeding.analysis)->range.from, 1000);
    feeding_expect(&feeding, everything, "early 10\nlate 10\n");
    waits.id = wait;
    waits.since = 2505;
    emit_event(&feeding.emitter, waits);
    feeding_expect(&feeding, (struct query){.mode = MODE_WALL}, "late 10\n");
    feeding_expect(&feeding, (struct query){.mode = MODE_OFFCPU}, "nap 500\n");
    feeding_end(&feeding);
}

TEST(lost_and_unsampled_time_follow_the_range)
{
    struct feeding feeding = feeding_start(0);
    struct emitter *emitter = &feeding.emitter;
    event_id cpu = feeding_time_event(&feeding, EVENT_CPU);
    emit_record(emitter, &(struct record){RECORD_TICK, .tick = {1000}});
    sample_in(&feeding, "f", (struct sample_record){cpu, .time = 1100, .weight = 100, .count = 1});
    emit_record(emitter, &(struct record){RECORD_LOST, .lost = {cpu, .time = 1200, .count = 3}});
    emit_record(emitter, &(struct record){RECORD_LOST, .lost = {.time = 1900, .count = 4}});
    emit_record(emitter, &(struct record){RECORD_USAGE, .usage = {2000, 1000, 200, 600}});
    assert_int_equal(feeding_ask(&feeding, everything)->lost, 7);
    assert_int_equal(feeding_ask(&feeding, everything)->unsampled, 700);
    assert_int_equal(feeding_ask(&feeding, (struct query){.range = {0, 500}})->lost, 3);
    assert_int_equal(feeding_ask(&feeding, (struct query){.range = {0, 500}})->unsampled, 300);
    sample_in(&feeding, MARKER_NOT_SAMPLED,
              (struct sample_record){cpu, .time = 1500, .weight = 690});
    assert_int_equal(feeding_ask(&feeding, everything)->unsampled, 690);
    assert_int_equal(feeding_ask(&feeding, everything)->samples, 1);
    feeding_end(&feeding);
}

TEST(notices_are_replaced_and_withdrawn)
{
    struct feeding feeding = feeding_start(0);
    emit_notice(&feeding.emitter, NOTICE_INFO, "a", "one");
    emit_notice(&feeding.emitter, NOTICE_INFO, "b", "two");
    emit_notice(&feeding.emitter, NOTICE_WARNING, "b", "three");
    emit_notice(&feeding.emitter, NOTICE_INFO, "a", "%s", "");
    emit_notice(&feeding.emitter, NOTICE_INFO, "unknown", "%s", "");
    size_t count;
    assert_string_equal(profile_notices(feeding.profile, &count)->text, "three");
    assert_int_equal(count, 1);
    feeding_end(&feeding);
}

TEST(traced_calls_are_summed_and_replayed)
{
    struct feeding feeding = feeding_start(0);
    const struct tally tallies[] = {{9, 2}, {4, 1}};
    struct calls_record calls = {"read",      .time = 100,   .count = 3,
                                 .total = 30, .longest = 20, .latencies = {tallies, 2}};
    emit_record(&feeding.emitter, &(struct record){RECORD_CALLS, .calls = calls});
    calls.time = 300;
    emit_record(&feeding.emitter, &(struct record){RECORD_CALLS, .calls = calls});
    calls.flags = CALLS_ARE_SYSTEM_CALLS;
    emit_record(&feeding.emitter, &(struct record){RECORD_CALLS, .calls = calls});
    struct feeding copy = feeding_start(0);
    assert_true(profile_replay(feeding.profile, &everything, copy.emitter.sink));
    assert_int_equal(profile_traced_count(copy.profile), 2);
    struct calls_record sum = profile_traced(copy.profile, 0);
    assert_int_equal(sum.count, 6);
    assert_int_equal(sum.longest, 20);
    assert_int_equal(sum.latencies.items[0].key, 4);
    assert_int_equal(sum.latencies.items[1].count, 4);
    assert_int_equal(profile_traced_span(copy.profile, 0), 200);
    feeding_end(&copy);
    feeding_end(&feeding);
}

TEST(the_time_traced_leaves_out_pauses)
{
    const uint32_t system = CALLS_ARE_SYSTEM_CALLS;
    const struct calls_record records[] = {
        {"f", 0, .time = 100},
        {"", system, .time = 100},
        {"f", CALLS_HAVE_STOPPED, .time = 130},
        {"read", system, .time = 190, .count = 1},
        {"", system | CALLS_HAVE_STOPPED, .time = 200},
        {"f", 0, .time = 500},
        {"f", CALLS_HAVE_STOPPED, .time = 520},
        {"g", 0, .time = 900},
    };
    struct feeding feeding = feeding_start(0);
    struct feeding copy = feeding_start(0);
    for (size_t i = 0; i < COUNT_OF(records); i++)
        emit_record(&feeding.emitter, &(struct record){RECORD_CALLS, .calls = records[i]});
    assert_true(profile_replay(feeding.profile, &everything, copy.emitter.sink));
    assert_int_equal(profile_traced_count(copy.profile), 3);
    assert_int_equal(profile_traced_span(copy.profile, 0), 50);
    assert_int_equal(profile_traced_span(copy.profile, 1), 100);
    assert_true(profile_traced(copy.profile, 1).flags & CALLS_HAVE_STOPPED);
    assert_false(profile_traced(copy.profile, 2).flags & CALLS_HAVE_STOPPED);
    feeding_end(&copy);
    feeding_end(&feeding);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_names_relabel_earlier_samples_even_after_an_epoch),
        cmocka_unit_test(modules_of_two_streams_are_one_only_by_build_id),
        cmocka_unit_test(events_merge_by_name_and_unit_across_decimals),
        cmocka_unit_test(streams_follow_each_other_in_time),
        cmocka_unit_test(inconsistent_records_are_refused),
        cmocka_unit_test(wall_time_starts_when_waits_do),
        cmocka_unit_test(lost_and_unsampled_time_follow_the_range),
        cmocka_unit_test(notices_are_replaced_and_withdrawn),
        cmocka_unit_test(traced_calls_are_summed_and_replayed),
        cmocka_unit_test(the_time_traced_leaves_out_pauses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
