/* A small call graph with a shared callee and a cycle, for other profilers to measure. */
#include <stdlib.h>

static volatile unsigned long sink;
static long scale;

__attribute__((noinline)) static void shared_work(void)
{
    for (long i = 0; i < 2 * scale; i++)
        sink += (unsigned long)i;
}

static void pong(int depth);

/* NOLINTNEXTLINE(misc-no-recursion): the cycle is what is measured */
__attribute__((noinline)) static void ping(int depth)
{
    for (long i = 0; i < scale; i++)
        sink ^= (unsigned long)i;
    if (depth > 0)
        pong(depth - 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): as above */
__attribute__((noinline)) static void pong(int depth)
{
    shared_work();
    ping(depth);
}

__attribute__((noinline)) static void thrice(void)
{
    for (int i = 0; i < 3; i++)
        shared_work();
}

int main(int argc, char **argv)
{
    scale = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
    thrice();
    ping(2);
    return 0;
}
