#include "base/alloc.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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
