#include "base/headroom.h"

#include "base/bounds.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define SPARE_BYTES ((size_t)8 * MIB)

/* Otherwise each thread takes 64 MiB of addresses at its first allocation, however small. */
void headroom_prepare(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
}

/* Pages that are never touched cost nothing, yet count against every one of those limits. */
bool headroom_allows(size_t bytes)
{
    if (bytes > SIZE_MAX - SPARE_BYTES)
        return false;
    size_t size = bytes + SPARE_BYTES;
    void *trial = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (trial == MAP_FAILED)
        return false;
    munmap(trial, size);
    return true;
}
