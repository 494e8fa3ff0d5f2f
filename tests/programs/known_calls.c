/* One call chain, two links of which are inlined, around a loop with one costly line. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define REAL __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

static volatile uint64_t result;
static volatile uint64_t divisor = 7;

INLINED uint64_t inner_inline(uint64_t rounds)
{
    uint64_t value = result | 1;
    for (uint64_t i = 0; i < rounds; i++)
        value = ~(~(~value / divisor) / divisor) / divisor ^ i; /* costly line */
    return value;
}

/* Always called with the same number, which invites a compiler's copy such as leaf.constprop.0. */
static REAL void leaf(uint64_t rounds)
{
    result = inner_inline(rounds); /* calls inner_inline */
}

static REAL void middle(void)
{
    leaf(200000); /* calls leaf */
    result++;
}

INLINED void outer_inline(void)
{
    middle(); /* calls middle */
    result++;
}

static REAL void outer(clock_t until)
{
    while (clock() < until)
        outer_inline(); /* calls outer_inline */
}

/* The argument is the CPU time to take, in milliseconds. */
int main(int count, char **arguments)
{
    outer((count > 1 ? atol(arguments[1]) : 100) * (CLOCKS_PER_SEC / 1000));
    return 0;
}
