/*
 * The memory that stacktop shares with its library in the target. The library appends notes to
 * whichever page it can lock, so it never waits, and a writer that dies costs only that page.
 * Neither side trusts what it reads here.
 */
#ifndef STACKTOP_COLLECT_HEAP_PRELOAD_SHARED_H
#define STACKTOP_COLLECT_HEAP_PRELOAD_SHARED_H

#include "runtime/python/chain.h"

#include <stdint.h>

/* "PATH:COOKIE", with the cookie in decimal. The path may be another's once stacktop has gone. */
#define HEAP_VARIABLE "STACKTOP_HEAP"

/* The registers that unwinding needs, as PERF_REG_ bits. */
#if defined(__x86_64__)
#define HEAP_REGISTER_MASK 0xf001c2 /* rbx rbp rsp rip r12-r15 */
#elif defined(__aarch64__)
#define HEAP_REGISTER_MASK 0x1fff80000 /* x19-x30 sp pc */
#else
#define HEAP_REGISTER_MASK 0
#endif

enum {
    HEAP_PAGES = 1024,
    HEAP_PAGE_BYTES = 256 * 1024,
    HEAP_USUAL_PAGES = 64, /* any more are in use only while stacktop lags */
    HEAP_REGISTERS = 14,
    HEAP_PYTHONS = 64,
};

enum heap_note_kind {
    NOTE_HELLO,
    NOTE_ALLOCATED,
    NOTE_FREED,
    NOTE_MAPPED,
    NOTE_UNMAPPED,
    NOTE_MOVING, /* as the last, and the same thread's next note is the next */
    NOTE_MOVED,  /* as NOTE_MAPPED, if what it was moved from was known */
};

struct heap_note {
    uint32_t bytes; /* with what follows, which is nothing or a `struct heap_context`; times 8 */
    uint32_t kind;
    uint32_t pid;
    uint32_t tid;
    uint64_t time;
    uint64_t address;
    uint64_t size;
    uint32_t interval; /* the mean bytes between candidates, or 0 if every block is one */
    float thinning;    /* one candidate in this many was taken */
};

/* A Python chain and then the stack follow it. */
struct heap_context {
    uint64_t registers[HEAP_REGISTERS];
    uint32_t chain_bytes;
    uint32_t stack_bytes;
    uint64_t cost; /* nanoseconds, of taking it */
};

struct heap_page {
    _Alignas(64) uint32_t is_locked;
    uint32_t used;
};

struct heap_python {
    uint32_t pid; /* or 0 */
    struct python_probe probe;
};

struct heap_shared {
    uint64_t cookie;
    /* From stacktop. */
    uint64_t heartbeat; /* when it last read, or 0 once it has stopped */
    uint32_t interval;
    uint32_t site_budget; /* candidates that one caller may have taken in an epoch */
    uint32_t dump_bytes;
    struct heap_python pythons[HEAP_PYTHONS];
    /* From the library. */
    _Alignas(64) uint32_t first_open; /* the pages before this were full; stacktop resets it */
    uint64_t lost;
    struct heap_page pages[HEAP_PAGES];
    _Alignas(65536) uint8_t data[HEAP_PAGES][HEAP_PAGE_BYTES];
};

#endif
