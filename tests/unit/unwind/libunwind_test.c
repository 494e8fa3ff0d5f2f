/* The cached rules against libunwind, frame by frame, on real samples of this very program. */
#include "support/raw_samples.h"
#include "support/unit.h"

#include <signal.h>
#include <stdio.h>
#include <time.h>

enum {
    FREQUENCY = 2000,
    SAMPLES = 600,
};

static volatile uint64_t kept;

static int compare_texts(const void *first, const void *second)
{
    return strcmp(first, second);
}

/* Passes through the PLT, callbacks, the vdso and much of the C library. */
static void work_in_libraries(void)
{
    char words[64][24];
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        snprintf(words[i], sizeof words[i], "%g", (double)now.tv_nsec / 7);
    }
    qsort(words, COUNT_OF(words), sizeof words[0], compare_texts);
    kept += (uint64_t)words[0][0];
}

static void work_in_handler(int signal_number)
{
    for (int i = 0; i < 10000; i++)
        kept += (uint64_t)signal_number;
}

/* NOLINTNEXTLINE(misc-no-recursion): a deep stack is the point */
__attribute__((noinline)) static void descend(size_t depth)
{
    /* A run-time size and a wide alignment together give the most involved rules. */
    _Alignas(64) volatile char aligned[64];
    volatile char *sized = __builtin_alloca(depth + 1);
    sized[0] = aligned[0] = 1;
    if (depth > 0)
        descend(depth - 1);
    else
        work_in_libraries();
    kept += (uint64_t)(sized[0] + aligned[0]);
}

static int run_workload(void)
{
    signal(SIGUSR1, work_in_handler);
    for (size_t round = 0; round < 1000000; round++) {
        descend(round % 20);
        raise(SIGUSR1);
    }
    return 0;
}

struct collection {
    struct raw_replay replay;
    VEC(struct call_chain) chains;
};

static void collect_chain(struct raw_replay *replay, const struct perf_record *record)
{
    struct collection *collection = CONTAINER_OF(replay, struct collection, replay);
    VEC_PUSH(&collection->chains, (struct call_chain){0});
    ingest_unwind(replay->ingest, record, &VEC_LAST(&collection->chains));
}

static struct collection collect(const struct raw_samples *samples, bool libunwind_only)
{
    struct collection collection = {.replay.visit = collect_chain};
    raw_replay_open(&collection.replay, samples, libunwind_only);
    raw_replay_run(&collection.replay, samples);
    raw_replay_close(&collection.replay);
    return collection;
}

static void assert_same_frames(const struct call_chain *ours, const struct call_chain *theirs)
{
    assert_int_equal(ours->truncated, theirs->truncated);
    assert_int_equal(ours->places.count, theirs->places.count);
    for (size_t i = 0; i < ours->places.count; i++) {
        assert_int_equal(ours->places.items[i].address, theirs->places.items[i].address);
        assert_int_equal(ours->places.items[i].module, theirs->places.items[i].module);
    }
}

TEST(every_frame_agrees)
{
    static char program[] = "/proc/self/exe";
    static char word[] = "workload";
    struct raw_samples samples;
    if (!raw_samples_take(&samples, (char *[]){program, word, NULL}, FREQUENCY, SAMPLES))
        SKIP_BECAUSE("the kernel refuses to sample");
    struct collection ours = collect(&samples, false);
    struct collection theirs = collect(&samples, true);
    size_t complete = 0;
    assert_in_range(ours.chains.count, SAMPLES / 2, SIZE_MAX);
    assert_int_equal(ours.chains.count, theirs.chains.count);
    for (size_t i = 0; i < ours.chains.count; i++) {
        assert_same_frames(&ours.chains.items[i], &theirs.chains.items[i]);
        complete += !ours.chains.items[i].truncated;
        VEC_FREE(&ours.chains.items[i].places);
        VEC_FREE(&theirs.chains.items[i].places);
    }
    assert_in_range(complete, ours.chains.count * 9 / 10, SIZE_MAX);
    VEC_FREE(&ours.chains);
    VEC_FREE(&theirs.chains);
    buffer_free(&samples.records);
}

int main(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], "workload") == 0)
        return run_workload();
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_frame_agrees)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
