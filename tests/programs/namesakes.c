/* With namesakes_other.c: two static functions called `work`, and two copies of a header's. */
#include "namesakes.h"

static __attribute__((noinline)) void work(void)
{
    repeat(3 * ROUNDS);
    result++;
}

int main(void)
{
    work();
    work_elsewhere();
    return 0;
}
