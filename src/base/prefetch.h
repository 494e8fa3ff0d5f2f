/* Asking for memory before it is needed, so that the waits for it overlap. */
#ifndef STACKTOP_BASE_PREFETCH_H
#define STACKTOP_BASE_PREFETCH_H

#include <stddef.h>

/* Starts to load `size` bytes into the CPU's cache. Returns that size in whole lines. */
static inline size_t prefetch_bytes(const void *bytes, size_t size)
{
    enum {
        LINE_BYTES = 64
    };
    size_t done = 0;
    for (; done < size; done += LINE_BYTES)
        __builtin_prefetch((const char *)bytes + done);
    __asm__ volatile(""); /* or gcc drops a function that does nothing else, as having no effect */
    return done;
}

#endif
