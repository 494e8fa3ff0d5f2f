/*
 * The library that `--mode heap` preloads. It runs inside malloc, in any thread and at any stage of
 * a process, so it takes no lock that it would wait for, allocates nothing, and keeps errno. As it
 * stands in for functions that have no context, its state is global.
 */
#ifndef STACKTOP_COLLECT_HEAP_PRELOAD_PRELOAD_INTERNAL_H
#define STACKTOP_COLLECT_HEAP_PRELOAD_PRELOAD_INTERNAL_H

#include "collect/heap/preload/shared.h"

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

enum {
    BUCKET_BITS = 14
};

/* The bytes that this thread may allocate before its next candidate. */
extern PER_THREAD size_t bytes_to_candidate;

/* How many noted blocks each bucket has. A free looks no further unless there are some. */
extern uint8_t noted_in_bucket[1 << BUCKET_BITS];

static inline size_t bucket_of(const void *block)
{
    return (size_t)((uint64_t)(uintptr_t)block * 0x9e3779b97f4a7c15U >> (64 - BUCKET_BITS));
}

/* Counts an allocation, and says whether it must go to sampling_offer(). */
static inline bool is_candidate(size_t size)
{
    if (size >= bytes_to_candidate)
        return true;
    bytes_to_candidate -= size;
    return false;
}

/* sampling.c: notes a candidate, or passes it over. Returns the block, which may be NULL. */
void *sampling_offer(void *block, size_t size, const void *caller);

/* Notes the end of a block, if it was noted. Call it before the block is given back. */
void sampling_forget(const void *block);

/* Has every later free in the bucket of this block go the slow way. */
void sampling_watch(const void *block);

/* notes.c: the shared memory, which the first call maps. NULL if nobody listens. */
struct heap_shared *notes_shared(void);

/* Fills in whose and when it is, adds the stack to an allocation, and sends it. False if lost. */
bool notes_send(struct heap_note note);

/* python.c: writes this thread's chain, if any, and returns its size. `room` is 64 KiB. */
uint32_t python_write_chain(const struct heap_shared *shared, uint32_t pid, void *room);

/* Copies our own memory up to the first unmapped page, without faulting. Returns how much. */
size_t read_carefully(uint32_t pid, uint64_t address, void *out, size_t size);

/* allocator.c: whether code belongs to the library that has the real malloc. */
bool is_in_allocator(const void *code);

/* The definition that ours hides, or NULL. */
void *next_definition(const char *name);

#endif
