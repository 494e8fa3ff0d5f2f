/* Makes new stacks and new processes for ever: the worst case for a profiler's memory. */
#include "base/hash.h"

#include <sys/wait.h>
#include <unistd.h>

enum {
    DEPTH = 24,
    SPINS = 20000,
    WALKS_PER_PROCESS = 500
};

static uint64_t turn_left(uint64_t path, int depth);
static uint64_t turn_right(uint64_t path, int depth);

/* NOLINTBEGIN(misc-no-recursion): each bit of the path chooses one frame */
static uint64_t walk(uint64_t path, int depth)
{
    if (depth > 0)
        return (path >> depth) & 1 ? turn_left(path, depth - 1) : turn_right(path, depth - 1);
    for (int spin = 0; spin < SPINS; spin++)
        path = hash_pair(path, 1);
    return path;
}

__attribute__((noinline)) static uint64_t turn_left(uint64_t path, int depth)
{
    return hash_pair(walk(path, depth), 2);
}

__attribute__((noinline)) static uint64_t turn_right(uint64_t path, int depth)
{
    return hash_pair(walk(path, depth), 3);
}
/* NOLINTEND(misc-no-recursion) */

int main(void)
{
    for (uint64_t path = 0;; path++) {
        if (fork() == 0) {
            for (int i = 0; i < WALKS_PER_PROCESS; i++)
                path = walk(path, DEPTH);
            return path == 0;
        }
        wait(NULL);
    }
}
