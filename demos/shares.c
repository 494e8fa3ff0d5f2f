/*
 * A known call tree with known shares. It times its own phases, and prints "NAME NANOSECONDS" for
 * each and for the total, so that a profile can be held against the truth.
 *
 *     shares [CPU_SECONDS] [fixed]
 *
 *     main -> parse_input  -> descend (200 calls deep) -> checksum      20%
 *          -> sort_records -> qsort -> compare_records                  30%
 *          -> render       -> checksum                                  50%
 *
 * With "fixed", it does the same number of rounds, but render takes half as long.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __clang__
#define KEEP_WHOLE __attribute__((noinline))
#else
#define KEEP_WHOLE __attribute__((noipa))
#endif

enum {
    DEPTH = 200,
    RECORDS = 2000,
    STEPS = 50000,
    ROUND_NANOSECONDS = 100000000
};

struct phase {
    const char *name;
    uint32_t (*run)(uint32_t seed);
    uint64_t percent;
    uint64_t spent;
};

static uint64_t cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint32_t shuffle(uint32_t value)
{
    value ^= value << 13;
    value ^= value >> 17;
    return value ^ (value << 5);
}

KEEP_WHOLE static uint32_t checksum(uint32_t seed)
{
    for (int step = 0; step < STEPS; step++)
        seed = shuffle(seed);
    return seed;
}

/* NOLINTNEXTLINE(misc-no-recursion): a deep stack is the point */
KEEP_WHOLE static uint32_t descend(uint32_t seed, int depth)
{
    return shuffle(depth > 1 ? descend(seed, depth - 1) : checksum(seed));
}

KEEP_WHOLE static uint32_t parse_input(uint32_t seed)
{
    return shuffle(descend(seed, DEPTH));
}

KEEP_WHOLE static int compare_records(const void *first, const void *second)
{
    uint32_t a = *(const uint32_t *)first;
    uint32_t b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

KEEP_WHOLE static uint32_t sort_records(uint32_t seed)
{
    uint32_t records[RECORDS];
    for (int i = 0; i < RECORDS; i++)
        records[i] = seed = shuffle(seed);
    qsort(records, RECORDS, sizeof records[0], compare_records);
    return records[RECORDS / 2];
}

KEEP_WHOLE static uint32_t render(uint32_t seed)
{
    return shuffle(checksum(seed));
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1e9;
    struct phase phases[] = {
        {"parse_input", parse_input, 20, 0},
        {"sort_records", sort_records, 30, 0},
        {"render", render, argc > 2 && strcmp(argv[2], "fixed") == 0 ? 25 : 50, 0},
    };
    const struct phase *end = phases + sizeof phases / sizeof phases[0];
    uint32_t seed = 1;
    for (uint64_t round = 1; (double)round <= seconds * 1e9 / ROUND_NANOSECONDS + 0.5; round++) {
        for (struct phase *phase = phases; phase < end; phase++) {
            while (phase->spent < round * phase->percent * (ROUND_NANOSECONDS / 100)) {
                uint64_t start = cpu_time();
                seed = phase->run(seed) | 1;
                phase->spent += cpu_time() - start;
            }
        }
    }
    for (const struct phase *phase = phases; phase < end; phase++)
        printf("%s %" PRIu64 "\n", phase->name, phase->spent);
    printf("total %" PRIu64 "\n", cpu_time());
    return 0;
}
