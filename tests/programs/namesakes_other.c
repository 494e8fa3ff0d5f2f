/* The other half of namesakes.c. */
#include "namesakes.h"

static __attribute__((noinline)) void work(void)
{
    repeat(ROUNDS);
    result++;
}

void work_elsewhere(void)
{
    work();
    result++;
}
