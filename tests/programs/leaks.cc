// Allocates in known ways.
//
//     leaks churn ROUNDS   two leaks, of 3,000 and 1,000 bytes a round, heavy churn and a brief
//     peak leaks kinds          a known amount through each way to allocate, and in a child leaks
//     slow           a leak of 5 MB a second, for ever
#include "spin.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <new>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace
{
constexpr size_t MIB = 1 << 20;
void *volatile kept;

struct alignas(256) Aligned {
    char bytes[MIB];
};

char *map(size_t size, int protection)
{
    return static_cast<char *>(mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
} // namespace

// NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)
OWN_FRAME void leak_much()
{
    for (int i = 0; i < 10; i++)
        kept = malloc(300);
}

OWN_FRAME void leak_little()
{
    kept = new char[1000];
}

OWN_FRAME void churn(long round)
{
    for (long i = 0; i < 200; i++) {
        kept = malloc(static_cast<size_t>(16 + (round + i * 37) % 1000));
        free(kept);
    }
}

OWN_FRAME void brief_peak()
{
    static void *blocks[100];
    for (void *&block : blocks)
        kept = block = malloc(MIB);
    for (void *block : blocks)
        free(block);
}

OWN_FRAME void by_calloc()
{
    kept = calloc(4, MIB / 4);
}

OWN_FRAME void by_realloc()
{
    kept = realloc(realloc(nullptr, 5 * MIB), 2 * MIB);
}

OWN_FRAME void by_alignment()
{
    void *block = nullptr;
    kept = posix_memalign(&block, 4096, MIB) == 0 ? aligned_alloc(64, 2 * MIB) : nullptr;
}

OWN_FRAME void by_new()
{
    kept = new Aligned;
    kept = new (std::nothrow) char[3 * MIB];
    auto *gone = new Aligned[2];
    kept = gone;
    delete[] gone;
}

OWN_FRAME void by_mmap()
{
    munmap(map(6 * MIB, PROT_READ | PROT_WRITE) + 2 * MIB, MIB);
    kept = map(1024 * MIB, PROT_NONE);
}

OWN_FRAME void by_mremap()
{
    kept = mremap(map(MIB, PROT_READ | PROT_WRITE), MIB, 6 * MIB, MREMAP_MAYMOVE);
}

OWN_FRAME void in_thread()
{
    kept = malloc(7 * MIB);
}

OWN_FRAME void in_child()
{
    kept = malloc(8 * MIB);
}
// NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)

static void allocate_each_way()
{
    by_calloc();
    by_realloc();
    by_alignment();
    by_new();
    by_mmap();
    by_mremap();
    std::thread(in_thread).join();
    try {
        volatile size_t too_much = SIZE_MAX / 4;
        kept = new char[too_much];
    } catch (const std::bad_alloc &) {
        puts("caught");
    }
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    wait(nullptr);
}

int main(int argc, char **argv)
{
    std::string mode = argc > 1 ? argv[1] : "";
    if (mode == "kinds")
        allocate_each_way();
    for (; mode == "slow"; usleep(500)) {
        leak_much();
        memset(kept, 1, 300);
    }
    long rounds = argc > 2 ? strtol(argv[2], nullptr, 10) : 0;
    for (long round = 0; round < rounds; round++) {
        leak_much();
        leak_little();
        churn(round);
        if (round == rounds / 2)
            brief_peak();
    }
    return 0;
}
