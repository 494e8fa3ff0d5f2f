/* Stands in for the malloc family and for mmap, and passes each call on to the real one. */
#include "collect/heap/preload/preload_internal.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALLER __builtin_return_address(0)

enum {
    EARLY_BYTES = 16 * 1024,
    EARLY_ALIGNMENT = 16,
};

static void first_free(void *block);

static struct {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void (*free)(void *block);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*mmap)(void *wish, size_t size, int protection, int flags, int file, off_t offset);
    int (*munmap)(void *start, size_t size);
    uintptr_t start; /* of the segment that holds malloc */
    uintptr_t size;
    bool is_resolved;
} real = {.free = first_free};

/* dlsym() may allocate while we look for the real functions. Those blocks are never reused. */
static PER_THREAD bool is_resolving;
static _Alignas(EARLY_ALIGNMENT) char early[EARLY_BYTES];
static size_t early_used;

static void *allocate_early(size_t size)
{
    size_t step = size < EARLY_BYTES ? (size | (EARLY_ALIGNMENT - 1)) + 1 : EARLY_BYTES + 1;
    size_t start = __atomic_fetch_add(&early_used, step, __ATOMIC_RELAXED);
    if (start + step > EARLY_BYTES)
        return NULL;
    sampling_watch(early + start);
    return early + start;
}

static bool is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early < EARLY_BYTES;
}

void *next_definition(const char *name)
{
    return dlsym(RTLD_NEXT, name);
}

static int find_allocator(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
                          void *code)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        uintptr_t start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        if (object->dlpi_phdr[i].p_type == PT_LOAD &&
            (uintptr_t)code - start < object->dlpi_phdr[i].p_memsz) {
            real.start = start;
            real.size = object->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

#define RESOLVE(name) (real.name = (__typeof__(real.name))next_definition(#name))

/* False for the calls that this itself gives rise to. */
static bool resolve(void)
{
    if (__atomic_load_n(&real.is_resolved, __ATOMIC_ACQUIRE) || is_resolving)
        return !is_resolving;
    int saved = errno;
    is_resolving = true;
    RESOLVE(malloc);
    RESOLVE(calloc);
    RESOLVE(realloc);
    RESOLVE(free);
    RESOLVE(memalign);
    RESOLVE(aligned_alloc);
    RESOLVE(posix_memalign);
    RESOLVE(valloc);
    RESOLVE(mmap);
    RESOLVE(munmap);
    dl_iterate_phdr(find_allocator, (void *)real.malloc);
    is_resolving = false;
    __atomic_store_n(&real.is_resolved, true, __ATOMIC_RELEASE);
    errno = saved;
    return true;
}

bool is_in_allocator(const void *code)
{
    return resolve() && (uintptr_t)code - real.start < real.size;
}

static void first_free(void *block)
{
    if (resolve())
        real.free(block);
}

/* A thread's first call is always a candidate, so the usual way needs no test for `real`. */
EXPORTED void *malloc(size_t size)
{
    if (!is_candidate(size))
        return real.malloc(size);
    return resolve() ? sampling_offer(real.malloc(size), size, CALLER) : allocate_early(size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    size_t bytes = size && count > SIZE_MAX / size ? SIZE_MAX : count * size;
    if (!is_candidate(bytes))
        return real.calloc(count, size);
    return resolve() ? sampling_offer(real.calloc(count, size), bytes, CALLER)
                     : allocate_early(bytes);
}

/* Whether the real allocator knows the block. */
static bool give_up(const void *block)
{
    if (!noted_in_bucket[bucket_of(block)])
        return true;
    sampling_forget(block);
    return !is_early(block);
}

EXPORTED void free(void *block)
{
    if (give_up(block))
        real.free(block);
}

static void *count_in(void *block, size_t size, const void *caller)
{
    return is_candidate(size) ? sampling_offer(block, size, caller) : block;
}

EXPORTED void *realloc(void *block, size_t size)
{
    if (give_up(block) && resolve())
        return count_in(real.realloc(block, size), size, CALLER);
    void *moved = malloc(size);
    size_t left = is_early(block) ? (size_t)(early + EARLY_BYTES - (char *)block) : 0;
    return moved && left > 0 ? memmove(moved, block, size < left ? size : left) : moved;
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return resolve() ? count_in(real.memalign(alignment, size), size, CALLER) : NULL;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return resolve() ? count_in(real.aligned_alloc(alignment, size), size, CALLER) : NULL;
}

EXPORTED void *valloc(size_t size)
{
    return resolve() ? count_in(real.valloc(size), size, CALLER) : NULL;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    int failure = resolve() ? real.posix_memalign(block, alignment, size) : ENOMEM;
    if (!failure)
        count_in(*block, size, CALLER);
    return failure;
}

static void note_mapping(enum heap_note_kind kind, const void *start, size_t size)
{
    notes_send(
        (struct heap_note){.kind = kind, .address = (uintptr_t)start, .size = size, .thinning = 1});
}

/* What an allocator maps is counted as it hands it out, and a mere reservation not at all. */
EXPORTED void *mmap(void *wish, size_t size, int protection, int flags, int file, off_t offset)
{
    if (!resolve())
        return (void *)syscall(SYS_mmap, wish, size, protection, flags, file, offset);
    if (is_in_allocator(CALLER))
        return real.mmap(wish, size, protection, flags, file, offset);
    void *start = real.mmap(wish, size, protection, flags, file, offset);
    if (start != MAP_FAILED && (flags & MAP_FIXED))
        note_mapping(NOTE_UNMAPPED, start, size);
    if (start != MAP_FAILED && (flags & MAP_ANONYMOUS) && protection != PROT_NONE)
        note_mapping(NOTE_MAPPED, start, size);
    return start;
}

EXPORTED __typeof__(mmap) mmap_with_large_offsets __asm__("mmap64")
    __attribute__((alias("mmap"), leaf, nothrow));

EXPORTED int munmap(void *start, size_t size)
{
    if (!resolve())
        return (int)syscall(SYS_munmap, start, size);
    if (!is_in_allocator(CALLER))
        note_mapping(NOTE_UNMAPPED, start, size);
    return real.munmap(start, size);
}

/* Only stacktop knows whether the mapping was counted, so the note says where it came from. */
EXPORTED void *mremap(void *start, size_t size, size_t new_size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wish = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    void *moved = (void *)syscall(SYS_mremap, start, size, new_size, flags, wish);
    if (moved != MAP_FAILED && !is_in_allocator(CALLER)) {
        note_mapping(NOTE_MOVING, start, size);
        note_mapping(NOTE_MOVED, moved, new_size);
    }
    return moved;
}
