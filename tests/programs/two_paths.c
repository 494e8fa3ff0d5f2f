/* Does the same things from two callers with equal frames: first 3N times from one, then N. */
#include <stdlib.h>
#include <unistd.h>

#ifdef __clang__
#define REAL_CALL __attribute__((noinline))
#else
#define REAL_CALL __attribute__((noipa))
#endif

static volatile long watched;
static volatile long sink;

static REAL_CALL void leaf(void)
{
    sink = 0;
}

static REAL_CALL void middle(void)
{
    leaf();
    sink = 0;
}

static REAL_CALL void early(void)
{
    middle();
    watched = 1;
    sink = getppid();
}

static REAL_CALL void late(void)
{
    middle();
    watched = 2;
    sink = getppid();
}

int main(int count, char **words)
{
    long times = count > 1 ? atol(words[1]) : 0;
    for (long i = 0; i < 3 * times; i++)
        early();
    for (long i = 0; i < times; i++)
        late();
    return 0;
}
