/* Allocates COUNT blocks, some 5 million a second, with a little work on each. Prints its time. */
#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LIVE_BLOCKS = 1024,
    WORK_STEPS = 130,
};

int main(int argc, char **argv)
{
    void *volatile blocks[LIVE_BLOCKS] = {0};
    uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    uint64_t state = 1;
    uint64_t start = clock_now();
    for (uint64_t i = 0; i < count; i++) {
        for (int step = 0; step < WORK_STEPS; step++)
            state = state * 6364136223846793005U + 1;
        free(blocks[i % LIVE_BLOCKS]);
        blocks[i % LIVE_BLOCKS] = malloc(16 + (state >> 56));
    }
    printf("took %.3f s\n", (double)(clock_now() - start) / SECOND);
    return 0;
}
