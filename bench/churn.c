/* Makes new stacks and new processes for ever: the worst case for a profiler's memory. */
#include "base/clock.h"
#include "base/containers/hash.h"

#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEPTH = 24,
    SPINS = 20000,
    WALKS_PER_PROCESS = 100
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

/* Each child loads the program anew, so its mappings are new as well. */
int main(int argc, char **argv)
{
    if (argc > 1) {
        uint64_t path = (uint64_t)getpid() ^ clock_now();
        for (int i = 0; i < WALKS_PER_PROCESS; i++)
            path = walk(path, DEPTH);
        return path == 0;
    }
    while (true) {
        if (fork() == 0) {
            execl("/proc/self/exe", argv[0], "child", NULL);
            return 1;
        }
        wait(NULL);
    }
}
