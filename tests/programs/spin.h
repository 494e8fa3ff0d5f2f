/* Spending CPU time in a function that stays a frame of its own. */
#ifndef STACKTOP_TESTS_PROGRAMS_SPIN_H
#define STACKTOP_TESTS_PROGRAMS_SPIN_H

#include <time.h>

/* Neither inlined, cloned nor merged with a function of the same code. */
#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noipa))
#endif

/* After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

/* The CPU time of this thread. */
static inline long long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* Repeats a statement for some CPU time, looking at the clock once in `batch` times. */
#define REPEAT_FOR(milliseconds, batch, statement)                                                 \
    for (long long end = cpu_milliseconds() + (milliseconds); cpu_milliseconds() < end;)           \
        for (volatile int turn = 0; turn < (batch); turn++)                                        \
    statement

/* Spends CPU time in the calling function itself. */
#define SPIN(milliseconds) REPEAT_FOR(milliseconds, 100000, NO_TAIL_CALL())

#endif
