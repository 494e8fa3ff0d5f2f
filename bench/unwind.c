/*
 * Times unwinding alone, by cached rules and by libunwind, on the same samples of a command.
 * Usage: unwind COMMAND [ARGUMENT]...
 */
#include "base/clock.h"
#include "support/raw_samples.h"

#include <stdio.h>

enum {
    FREQUENCY = 999,
    MOST_SAMPLES = 2000,
    ROUNDS = 9,
};

struct timing {
    struct raw_replay replay;
    struct call_chain chain;
    uint64_t samples;
    uint64_t frames;
    uint64_t complete;
    uint64_t spent;
    double rounds[ROUNDS]; /* microseconds a sample */
};

static void time_sample(struct raw_replay *replay, const struct perf_record *record)
{
    struct timing *timing = CONTAINER_OF(replay, struct timing, replay);
    uint64_t start = clock_now();
    ingest_unwind(replay->ingest, record, &timing->chain);
    timing->spent += clock_now() - start;
    timing->samples++;
    timing->frames += timing->chain.places.count;
    timing->complete += !timing->chain.truncated;
}

static void run_round(struct timing *timing, const struct raw_samples *samples, size_t round)
{
    timing->samples = timing->frames = timing->complete = timing->spent = 0;
    raw_replay_run(&timing->replay, samples);
    timing->rounds[round] = (double)timing->spent / 1000 / (double)MAX(timing->samples, 1);
}

static int compare_doubles(const void *first, const void *second)
{
    return COMPARE(*(const double *)first, *(const double *)second);
}

/* Prints one line, and returns the median. The first round also reads the files. */
static double report(const char *name, struct timing *timing)
{
    double first = timing->rounds[0];
    double samples = (double)MAX(timing->samples, 1);
    qsort(timing->rounds, ROUNDS, sizeof first, compare_doubles);
    printf("%-9s %7.2f us a sample (first round %.2f), %.1f frames, %.1f%% complete\n", name,
           timing->rounds[ROUNDS / 2], first, (double)timing->frames / samples,
           100 * (double)timing->complete / samples);
    raw_replay_close(&timing->replay);
    VEC_FREE(&timing->chain.places);
    return timing->rounds[ROUNDS / 2];
}

int main(int count, char **arguments)
{
    struct raw_samples samples;
    if (count < 2) {
        fputs("usage: unwind COMMAND [ARGUMENT]...\n", stderr);
        return 2;
    }
    if (!raw_samples_take(&samples, arguments + 1, FREQUENCY, MOST_SAMPLES)) {
        fputs("unwind: the kernel refuses to sample; run stacktop doctor\n", stderr);
        return 1;
    }
    struct timing rules = {.replay.visit = time_sample};
    struct timing libunwind = {.replay.visit = time_sample};
    raw_replay_open(&rules.replay, &samples, false);
    raw_replay_open(&libunwind.replay, &samples, true);
    for (size_t round = 0; round < ROUNDS; round++) {
        run_round(&rules, &samples, round);
        run_round(&libunwind, &samples, round);
    }
    printf("samples   %7ju\n", (uintmax_t)rules.samples);
    double ours = report("rules", &rules);
    double theirs = report("libunwind", &libunwind);
    printf("ratio     %7.1f\n", ours > 0 ? theirs / ours : 0);
    buffer_free(&samples.records);
    return 0;
}
