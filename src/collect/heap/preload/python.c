/* A Python thread's frames lie on the heap, so they are gone by the time that stacktop looks. */
#include "collect/heap/preload/preload_internal.h"

#include "runtime/python/walker.h"

#include <pthread.h>
#include <string.h>

struct own_walker {
    struct python_walker walker;
    uint32_t pid;
};

static PER_THREAD uint64_t last_state;

static bool walker_read(struct python_walker *walker, __u64 address, void *out, __u32 size)
{
    return read_carefully(((struct own_walker *)walker)->pid, address, out, size) == size;
}

static bool walker_is_at_thread(struct python_walker *walker)
{
    return walker_word(walker, walker->thread + walker->probe.thread_handle) ==
           (uintptr_t)pthread_self();
}

static __u64 walker_fingerprint(struct python_walker *walker, __u64 code)
{
    return walker_take_fingerprint(walker, code);
}

/* The room serves as the walker, which is too large for some threads' stacks. */
uint32_t python_write_chain(const struct heap_shared *shared, uint32_t pid, void *room)
{
    const struct heap_python *python = &shared->pythons[pid % HEAP_PYTHONS];
    if (__atomic_load_n(&python->pid, __ATOMIC_ACQUIRE) != pid)
        return 0;
    struct own_walker *own = room;
    struct python_walker *walker = &own->walker;
    own->pid = pid;
    walker->probe = python->probe;
    bool goes_on = !walker_start(walker, last_state);
    for (size_t i = 0; goes_on && i < PYTHON_MOST_THREADS; i++)
        goes_on = walker_search(walker);
    for (size_t i = 0; i <= PYTHON_MOST_LINKS && walker_step(walker);)
        i++;
    last_state = walker_found_thread(walker);
    size_t size = PYTHON_CHAIN_BYTES(walker->chain.count % (PYTHON_MOST_LINKS + 2));
    memmove(room, &walker->chain, size);
    return (uint32_t)size;
}
