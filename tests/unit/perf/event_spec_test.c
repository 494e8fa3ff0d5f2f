#include "perf/events/spec.h"

#include "stream/record.h"
#include "support/made_up_machine.h"
#include "support/unit.h"

#include <linux/hw_breakpoint.h>

static struct event_list parse(const char *text)
{
    struct event_list list = made_up_machine_events(made_up_machine_create());
    struct error error = {0};
    if (!event_list_parse(&list, text, &error))
        fail_msg("%s", error.text);
    return list;
}

static void assert_encodes(const struct event_spec *spec, uint32_t type, uint64_t config)
{
    assert_int_equal(spec->attr.type, type);
    assert_int_equal(spec->attr.config, config);
}

TEST(generic_names_have_the_kernels_codes)
{
    struct event_list list = parse("cpu-cycles, cs,LLC-store-misses,r1a8,task-clock");
    assert_int_equal(list.count, 5);
    assert_encodes(&list.items[0], PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    assert_encodes(&list.items[1], PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    assert_encodes(&list.items[2], PERF_TYPE_HW_CACHE, 0x10102);
    assert_encodes(&list.items[3], PERF_TYPE_RAW, 0x1a8);
    assert_true(list.items[1].needs_kernel);
    assert_string_equal(list.items[1].name, "cs");
    assert_string_equal(list.items[1].unit, UNIT_COUNT);
    assert_string_equal(list.items[4].unit, UNIT_NANOSECONDS);
    event_list_free(&list);
}

TEST(cycles_fall_back_to_the_clock)
{
    struct event_list list = parse("cycles:upp,instructions");
    assert_true(list.items[0].falls_to_clock);
    assert_false(list.items[1].falls_to_clock);
    event_fall_back(&list.items[0]);
    assert_true(event_is_clock(&list.items[0]));
    assert_true(list.items[0].attr.exclude_kernel);
    assert_int_equal(list.items[0].attr.precise_ip, 0);
    event_list_free(&list);
}

TEST(groups_share_a_number_and_their_modifiers)
{
    struct event_list list = parse("{cycles:k,cpu/event=1,inv/}:uD,faults,{cs,cs}");
    const uint32_t groups[] = {1, 1, 0, 2, 2};
    assert_int_equal(list.count, COUNT_OF(groups));
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        assert_int_equal(list.items[i].group, groups[i]);
    assert_false(list.items[0].attr.exclude_kernel || list.items[0].attr.exclude_user);
    assert_true(list.items[1].attr.exclude_kernel);
    assert_true(list.items[0].attr.pinned && !list.items[1].attr.pinned);
    assert_false(list.items[2].chose_levels);
    event_list_free(&list);
}

TEST(terms_fill_the_fields_of_a_pmu)
{
    struct event_list list = parse("cpu/event=0x1c2,umask=3,inv,name=mine,period=5/u,"
                                   "cpu/mem-loads,ldlat=30/,energy-pkg,cpu_atom/instructions/,"
                                   "cpu-clock/freq=99/");
    assert_encodes(&list.items[0], 4, 0x1008003c2);
    assert_string_equal(list.items[0].name, "mine");
    assert_int_equal(list.items[0].attr.sample_period, 5);
    assert_true(list.items[0].attr.exclude_kernel);
    assert_encodes(&list.items[1], 4, 0x1cd);
    assert_int_equal(list.items[1].attr.config1, 30);
    assert_encodes(&list.items[2], 9, 2);
    assert_string_equal(list.items[2].cpus, "0,8");
    assert_string_equal(list.items[2].scaled_unit, "Joules");
    assert_true(list.items[2].scale == 0.25);
    assert_encodes(&list.items[3], PERF_TYPE_HARDWARE, 0xa00000001);
    assert_true(list.items[4].attr.freq && list.items[4].attr.sample_freq == 99);
    event_list_free(&list);
}

TEST(tracepoint_patterns_expand_in_order)
{
    struct event_list list = parse("syscalls:sys_enter_*:u,sched:sched_switch");
    assert_int_equal(list.count, 3);
    assert_string_equal(list.items[0].name, "syscalls:sys_enter_read:u");
    assert_encodes(&list.items[0], PERF_TYPE_TRACEPOINT, 400);
    assert_encodes(&list.items[1], PERF_TYPE_TRACEPOINT, 401);
    assert_contains(list.items[2].format, "name: sched_switch");
    assert_true(list.items[2].samples_each && list.items[2].needs_kernel);
    event_list_free(&list);
}

TEST(watchpoints_take_symbols_and_addresses)
{
    struct event_list list = parse("mem:0x1000/2:w:u,mem:app::state,mem:libx.so:run:x,mem:p");
    assert_int_equal(list.items[0].attr.bp_addr, 0x1000);
    assert_int_equal(list.items[0].attr.bp_len, 2);
    assert_int_equal(list.items[0].attr.bp_type, HW_BREAKPOINT_W);
    assert_true(list.items[0].attr.exclude_kernel && !list.items[0].symbol);
    assert_string_equal(list.items[1].symbol, "app::state");
    assert_int_equal(list.items[1].attr.bp_type, HW_BREAKPOINT_RW);
    assert_string_equal(list.items[2].symbol, "libx.so:run");
    assert_int_equal(list.items[2].attr.bp_type, HW_BREAKPOINT_X);
    assert_string_equal(list.items[3].symbol, "p");
    event_list_free(&list);
}

TEST(vendor_names_come_from_libpfm)
{
#ifndef HAVE_LIBPFM
    SKIP_BECAUSE("libpfm4 is not built in");
#elif !defined(__x86_64__)
    SKIP_BECAUSE("libpfm4 knows Intel's events only on x86");
#endif
    struct event_list list = parse("BR_MISP_RETIRED.CONDITIONAL:u,skl::INST_RETIRED:ANY_P");
    assert_int_equal(list.items[0].attr.config & 0xffff, 0x01c5);
    assert_true(list.items[0].attr.exclude_kernel);
    assert_int_equal(list.items[1].attr.config & 0xffff, 0x00c0);
    assert_false(list.items[1].attr.exclude_kernel || list.items[1].attr.exclude_user);
    event_list_free(&list);
}

TEST(mistakes_get_a_cause_and_a_cure)
{
    static const char *const cases[][2] = {
        {"cylces", "did you mean cycles?"},
        {"page-fault", "did you mean page-faults?"},
        {"sched:sched_swich", "did you mean sched:sched_switch?"},
        {"sched_switch", "did you mean sched:sched_switch?"},
        {"cpu/umsk=1/", "did you mean umask?"},
        {"qqqqqqqq", "`stacktop list`"},
        {"L1-icache-stores", "unknown event"},
        {"r12345678123456789", "unknown event"},
        {"cycles:z", "unknown modifier"},
        {"cycles:", "unknown modifier"},
        {"cycles:pppp", "at most :ppp"},
        {"cpu/umask=256/", "the field has 8 bits"},
        {"cpu/event=x/", "needs a number"},
        {"cpu/event=1", "closing slash"},
        {"{cycles,cs", "closing brace"},
        {"{cs,{cs}}", "name is missing"},
        {"cs,", "name is missing"},
        {"cs}", "unexpected '}'"},
        {"mem:0x10/3", "bad length"},
        {"mem:0x12/4", "no multiple of the length"},
        {"mem:0xzz", "bad place"},
        {"mem:x:wx", "mixes x"},
        {"kprobe:vfs_read", "CONFIG_KPROBE_EVENTS"},
        {"kprobe:a b", "without a pattern"},
    };
    const char *folder = made_up_machine_create();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct event_list list = made_up_machine_events(folder);
        struct error error = {0};
        assert_false(event_list_parse(&list, cases[i][0], &error));
        assert_contains(error.text, cases[i][1]);
        assert_contains(error.text, "; ");
        event_list_free(&list);
    }
}

int main(void)
{
    setenv("LIBPFM_FORCE_PMU", "skl", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generic_names_have_the_kernels_codes),
        cmocka_unit_test(cycles_fall_back_to_the_clock),
        cmocka_unit_test(groups_share_a_number_and_their_modifiers),
        cmocka_unit_test(terms_fill_the_fields_of_a_pmu),
        cmocka_unit_test(tracepoint_patterns_expand_in_order),
        cmocka_unit_test(watchpoints_take_symbols_and_addresses),
        cmocka_unit_test(vendor_names_come_from_libpfm),
        cmocka_unit_test(mistakes_get_a_cause_and_a_cure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
