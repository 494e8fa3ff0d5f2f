/* What namesakes.c and namesakes_other.c share. */
#ifndef NAMESAKES_H
#define NAMESAKES_H

enum {
    ROUNDS = 10000000
};

static volatile unsigned long result;

static __attribute__((noinline)) void repeat(unsigned long rounds)
{
    for (unsigned long i = 0; i < rounds; i++)
        result = result / 3 + i;
}

void work_elsewhere(void);

#endif
