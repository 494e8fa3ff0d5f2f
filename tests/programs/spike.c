/* Does one thing, then another for half a second, then the first again, all at full CPU. */
#include <time.h>

static volatile unsigned sink;

static inline __attribute__((always_inline)) void spin(double seconds, unsigned step)
{
    clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);
    while (clock() < end)
        for (unsigned i = 0; i < 200000; i++)
            sink += step;
}

static __attribute__((noinline)) void steady_work(double seconds)
{
    spin(seconds, 1);
}

static __attribute__((noinline)) void sudden_spike(double seconds)
{
    spin(seconds, 2);
}

int main(void)
{
    steady_work(0.6);
    sudden_spike(0.5);
    steady_work(0.6);
    return 0;
}
