/*
 * Shapes of work that a plain clock gets wrong. Each prints the CPU time of `first` and `second`.
 *
 *     rhythms loop NANOSECONDS   a loop in step with the wall clock, a quarter of it in `first`
 *     rhythms worker NANOSECONDS the same, in a new thread
 *     rhythms brief              `first` in the main thread, `second` in brief threads
 *     rhythms orphans            ... or in brief processes whose parent has already gone
 */
#include "spin.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SECOND = 1000000000,
    BRIEF = 600000, /* less than a period at the default rate */
    ROUNDS = 800,
};

struct times {
    int64_t period;
    int64_t first;
    int64_t second;
};

static int64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * SECOND + time.tv_nsec;
}

static inline __attribute__((always_inline)) int64_t spin_until(clockid_t clock, int64_t end)
{
    int64_t start = now(CLOCK_THREAD_CPUTIME_ID);
    while (now(clock) < end)
        for (volatile int turn = 0; turn < 1000; turn++)
            NO_TAIL_CALL();
    return now(CLOCK_THREAD_CPUTIME_ID) - start;
}

OWN_FRAME static void first(struct times *times, clockid_t clock, int64_t end)
{
    times->first += spin_until(clock, end);
}

OWN_FRAME static void second(struct times *times, clockid_t clock, int64_t end)
{
    times->second += spin_until(clock, end);
}

static void *loop(void *argument)
{
    struct times *times = argument;
    while (times->first + times->second < SECOND) {
        int64_t start = now(CLOCK_MONOTONIC) / times->period * times->period;
        first(times, CLOCK_MONOTONIC, start + times->period / 4);
        second(times, CLOCK_MONOTONIC, start + times->period);
    }
    return NULL;
}

static void *work_briefly(void *times)
{
    second(times, CLOCK_THREAD_CPUTIME_ID, now(CLOCK_THREAD_CPUTIME_ID) + BRIEF);
    return NULL;
}

static void in_thread(void *(*work)(void *), struct times *times)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, times) == 0)
        pthread_join(thread, NULL);
}

static void in_orphan(struct times *times)
{
    int ends[2];
    if (pipe(ends) != 0)
        exit(1);
    if (fork() == 0) {
        if (fork() == 0)
            work_briefly(times);
        _exit(0);
    }
    close(ends[1]);
    char byte;
    if (read(ends[0], &byte, 1) != 0 || wait(NULL) < 0)
        exit(1);
    close(ends[0]);
}

int main(int argc, char **argv)
{
    struct times *times =
        mmap(NULL, sizeof *times, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc < 2 || times == MAP_FAILED)
        return 2;
    if (argc > 2) {
        times->period = strtoll(argv[2], NULL, 10);
        if (strcmp(argv[1], "worker") == 0)
            in_thread(loop, times);
        else
            loop(times);
    }
    for (int round = 0; argc == 2 && round < ROUNDS; round++) {
        first(times, CLOCK_THREAD_CPUTIME_ID, now(CLOCK_THREAD_CPUTIME_ID) + BRIEF);
        if (strcmp(argv[1], "orphans") == 0)
            in_orphan(times);
        else
            in_thread(work_briefly, times);
    }
    printf("first %lld\nsecond %lld\n", (long long)times->first, (long long)times->second);
    return 0;
}
