#include "base/alloc.h"

#include "base/bounds.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    OWN_MAPPING_BYTES = 256 * 1024
};

__attribute__((weak)) _Noreturn void out_of_memory(void)
{
    abort();
}

/* Left alone, glibc raises this threshold as it goes, and its heaps then keep what was freed. */
void alloc_prepare(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
#endif
}

void alloc_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    return checked(reallocarray(items, MAX(count, 1), MAX(size, 1)));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

#define SPARE_BYTES ((size_t)8 * MIB)

/* Otherwise each thread takes 64 MiB of addresses at its first allocation, however small. */
void headroom_prepare(void)
{
#ifdef __GLIBC__
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
#endif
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
