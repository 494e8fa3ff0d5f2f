/*
 * Spins in three functions for set CPU times: `spinners a 300 b 500 a 300`, in milliseconds.
 * Prints when each stretch began and ended, in nanoseconds on the monotonic clock.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sinks[3];

static long long read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

#define DEFINE_SPINNER(name, index)                                                                \
    __attribute__((noinline)) static void name(long long until)                                    \
    {                                                                                              \
        while (read_clock(CLOCK_THREAD_CPUTIME_ID) < until) {                                      \
            for (int i = 0; i < 200000; i++)                                                       \
                sinks[index]++;                                                                    \
        }                                                                                          \
    }

DEFINE_SPINNER(spin_a, 0)
DEFINE_SPINNER(spin_b, 1)
DEFINE_SPINNER(spin_c, 2)

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2) {
        long long began = read_clock(CLOCK_MONOTONIC);
        long long until =
            read_clock(CLOCK_THREAD_CPUTIME_ID) + strtoll(argv[i + 1], NULL, 10) * 1000000;
        (*argv[i] == 'a' ? spin_a : *argv[i] == 'b' ? spin_b : spin_c)(until);
        printf("%lld %lld\n", began, read_clock(CLOCK_MONOTONIC));
    }
    return 0;
}
