#include "perf/rings.h"

#include "base/bounds.h"
#include "support/unit.h"

#include <linux/perf_event.h>

enum {
    RING_BYTES = 256,
    RING_COUNT = 5
};

/* Rings in our own memory, and a reader that checks what comes out of them. */
struct bench {
    struct rings rings;
    struct perf_event_mmap_page control[RING_COUNT];
    uint8_t data[RING_COUNT][RING_BYTES];
    struct ring_reader reader;
    uint64_t last_time;
};

static uint64_t time_of(__attribute__((unused)) struct ring_reader *reader, struct cursor record)
{
    cursor_take(&record, sizeof(struct perf_event_header));
    return cursor_u64(&record);
}

static void take(struct ring_reader *reader, struct cursor record)
{
    struct bench *bench = CONTAINER_OF(reader, struct bench, reader);
    cursor_take(&record, sizeof(struct perf_event_header));
    bench->last_time++;
    while (record.left > 0)
        assert_int_equal(cursor_u64(&record), bench->last_time);
}

static struct bench *bench_new(void)
{
    struct bench *bench = xcalloc(1, sizeof *bench);
    bench->reader = (struct ring_reader){time_of, take};
    bench->rings.size = RING_BYTES;
    for (size_t i = 0; i < RING_COUNT; i++)
        VEC_PUSH(&bench->rings.each, (struct cpu_ring){.descriptor = -1,
                                                       .control = &bench->control[i],
                                                       .data = bench->data[i]});
    return bench;
}

static void bench_free(struct bench *bench)
{
    VEC_EACH (ring, &bench->rings.each)
        ring->control = NULL;
    rings_close(&bench->rings);
    free(bench);
}

static void put_word(struct bench *bench, size_t ring, const void *word)
{
    memcpy(&bench->data[ring][bench->control[ring].data_head % RING_BYTES], word, sizeof(uint64_t));
    bench->control[ring].data_head += sizeof(uint64_t);
}

/* A record of `words` copies of its time. False if it does not fit. */
static bool put_record(struct bench *bench, size_t ring, uint64_t time, uint64_t words)
{
    struct perf_event_header header = {.size = (uint16_t)((words + 1) * sizeof time)};
    if (bench->control[ring].data_head + header.size - bench->control[ring].data_tail > RING_BYTES)
        return false;
    put_word(bench, ring, &header);
    while (words-- > 0)
        put_word(bench, ring, &time);
    return true;
}

TEST(records_come_whole_and_in_time_order_across_rings_and_wraps)
{
    struct bench *bench = bench_new();
    uint64_t seed = 1;
    uint64_t written = 0;
    for (int round = 0; round < 500; round++) {
        while (put_record(bench, random_below(&seed, RING_COUNT), written + 1,
                          1 + random_below(&seed, 9)))
            written++;
        uint64_t before = bench->last_time;
        uint64_t horizon = before + random_below(&seed, written - before + 1);
        assert_int_equal(rings_drain(&bench->rings, horizon, &bench->reader), horizon - before);
    }
    assert_true(bench->last_time > 1000);
    bench_free(bench);
}

TEST(an_impossible_header_empties_its_ring)
{
    struct bench *bench = bench_new();
    put_word(bench, 0, &(struct perf_event_header){.size = 0});
    put_word(bench, 1, &(struct perf_event_header){.size = 64});
    put_record(bench, 2, 1, 1);
    assert_int_equal(rings_drain(&bench->rings, 10, &bench->reader), 1);
    for (size_t i = 0; i < RING_COUNT; i++)
        assert_int_equal(bench->control[i].data_tail, bench->control[i].data_head);
    bench_free(bench);
}

TEST(sizes_follow_the_cpus_and_the_limit_on_locking)
{
    assert_int_equal(rings_choose_size(2, UINT64_MAX), 4 * MIB);
    assert_int_equal(rings_choose_size(16, UINT64_MAX), MIB);
    assert_int_equal(rings_choose_size(256, UINT64_MAX), MIB);
    assert_int_equal(rings_choose_size(4, 4 * 600 * KIB), 512 * KIB);
    assert_int_equal(rings_choose_size(4, 0), 64 * KIB);
    assert_int_equal(rings_choose_dump(4 * MIB), 65528);
    assert_int_equal(rings_choose_dump(512 * KIB), 32 * KIB);
    assert_int_equal(rings_choose_dump(64 * KIB), 8 * KIB);
    assert_int_equal(rings_choose_dump(4 * KIB), KIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_whole_and_in_time_order_across_rings_and_wraps),
        cmocka_unit_test(an_impossible_header_empties_its_ring),
        cmocka_unit_test(sizes_follow_the_cpus_and_the_limit_on_locking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
