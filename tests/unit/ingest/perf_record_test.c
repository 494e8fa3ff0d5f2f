#include "base/attributes.h"
#include "ingest/perf_record.h"
#include "os/proc.h"
#include "support/unit.h"

static const struct perf_layout LAYOUT = {
    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                   PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                   PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
    .user_registers = 1 << 3 | 1 << 8,
    .sample_id_all = true,
};

struct sample_bytes {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time, address, id;
    uint32_t cpu, reserved;
    uint64_t period, depth, chain[2], abi, registers[2], asked, stack[3], copied;
};

static const struct sample_bytes SAMPLE = {{PERF_RECORD_SAMPLE},
                                           0x1000,
                                           5,
                                           6,
                                           700,
                                           0xdead,
                                           42,
                                           3,
                                           0,
                                           999,
                                           2,
                                           {0x1000, 0x2000},
                                           PERF_SAMPLE_REGS_ABI_64,
                                           {33, 88},
                                           24,
                                           {1, 2, 3},
                                           16};

TEST(a_sample_gives_its_fields_and_only_the_copied_stack)
{
    struct cursor bytes = cursor_over(&SAMPLE, sizeof SAMPLE);
    struct perf_record record;
    uint64_t value;
    assert_int_equal(perf_record_id(&LAYOUT, bytes), 42);
    assert_int_equal(perf_record_time(&LAYOUT, bytes), 700);
    assert_true(perf_record_decode(&LAYOUT, bytes, &record));
    assert_true(record.pid == 5 && record.tid == 6 && record.cpu_plus_one == 4);
    assert_int_equal(record.sample.period, 999);
    assert_int_equal(record.sample.callchain.left, 16);
    assert_int_equal(record.sample.user_stack.left, 16);
    assert_true(perf_sample_register(&record.sample, 8, &value) && value == 88);
    assert_false(perf_sample_register(&record.sample, 4, &value));
}

TEST(registers_of_an_unknown_kind_are_not_taken_for_the_stack)
{
    struct sample_bytes newer = SAMPLE;
    newer.abi |= 4;
    struct perf_record record;
    uint64_t value;
    assert_true(perf_record_decode(&LAYOUT, cursor_over(&newer, sizeof newer), &record));
    assert_int_equal(record.sample.user_abi, PERF_SAMPLE_REGS_ABI_64);
    assert_true(perf_sample_register(&record.sample, 8, &value) && value == 88);
    assert_int_equal(record.sample.user_stack.left, 0);
}

TEST(a_cut_sample_or_a_huge_count_is_refused)
{
    struct perf_record record;
    for (size_t size = 4; size < sizeof SAMPLE; size++)
        assert_false(perf_record_decode(&LAYOUT, cursor_over(&SAMPLE, size), &record));
    struct sample_bytes wrapping = SAMPLE;
    wrapping.depth = ((uint64_t)1 << 61) + 2;
    assert_false(perf_record_decode(&LAYOUT, cursor_over(&wrapping, sizeof wrapping), &record));
}

TEST(another_record_is_about_its_own_thread_and_has_the_trailers_time)
{
    const struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        char name[8];
        uint32_t running_pid, running_tid;
        uint64_t time, id, cpu;
    } rename = {{PERF_RECORD_COMM}, 5, 6, "worker", 1, 1, 800, 42, 0};
    struct cursor bytes = cursor_over(&rename, sizeof rename);
    struct perf_record record;
    assert_int_equal(perf_record_id(&LAYOUT, bytes), 42);
    assert_int_equal(perf_record_time(&LAYOUT, bytes), 800);
    assert_true(perf_record_decode(&LAYOUT, bytes, &record));
    assert_true(record.pid == 5 && record.tid == 6 && record.time == 800);
    assert_string_equal(record.name, "worker");
}

TEST(a_line_of_maps_stands_for_a_record)
{
    struct memory_mapping mapping;
    assert_true(
        proc_parse_mapping("1000-3000 r-xp 0000a000 fd:01 77    /my lib (deleted)", &mapping));
    assert_true(mapping.executable && mapping.size == 0x2000 && mapping.offset == 0xa000);
    assert_true(mapping.device == ((uint64_t)0xfd << 32 | 1) && mapping.inode == 77);
    assert_string_equal(mapping.path, "/my lib (deleted)");
    assert_true(proc_parse_mapping("1000-3000 rwxp 00000000 00:00 0", &mapping));
    assert_string_equal(mapping.path, "");
    assert_false(proc_parse_mapping("1000-3000 r-", &mapping));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_gives_its_fields_and_only_the_copied_stack),
        cmocka_unit_test(registers_of_an_unknown_kind_are_not_taken_for_the_stack),
        cmocka_unit_test(a_cut_sample_or_a_huge_count_is_refused),
        cmocka_unit_test(another_record_is_about_its_own_thread_and_has_the_trailers_time),
        cmocka_unit_test(a_line_of_maps_stands_for_a_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
