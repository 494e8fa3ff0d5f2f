/* Finds the shared memory, and writes notes into it. */
#include "collect/heap/preload/preload_internal.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define PATIENCE (100 * MILLISECOND)
#define PRESUMED_DEAD SECOND

enum {
    SMALLEST_PAGE = 4096,
    LARGEST_STACK = 1 << 30,
    MOST_STACK_BYTES = 64 * 1024,
    CHAIN_ROOM = 64 * 1024,
    CONTEXT_ROOM = sizeof(struct heap_context) + CHAIN_ROOM + MOST_STACK_BYTES,
    PAGES_FOR_STACKS = HEAP_PAGES * 3 / 4, /* the rest keep the totals right */
};

/* What is known of a thread's own stack. */
struct own_stack {
    uintptr_t top;
    uintptr_t readable; /* from here to the top */
    bool has_met_guard; /* just below that */
};

static struct heap_shared *shared_memory;
static uint32_t has_sought;
static PER_THREAD struct own_stack own_stack;

static struct heap_shared *map_shared(const char *variable)
{
    char path[64];
    const char *colon = strchr(variable, ':');
    if (!colon || (size_t)(colon - variable) >= sizeof path)
        return NULL;
    memcpy(path, variable, (size_t)(colon - variable));
    path[colon - variable] = '\0';
    uint64_t wanted = 0;
    for (const char *digit = colon + 1; *digit; digit++)
        wanted = wanted * 10 + (uint64_t)(*digit - '0');
    /* Whatever else the path may lead to by now is left unopened. */
    static const char name[] = "/memfd:stacktop";
    char link[sizeof name - 1];
    if (readlink(path, link, sizeof link) != sizeof link || memcmp(link, name, sizeof link) != 0)
        return NULL;
    int file = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    uint64_t cookie = 0;
    long mapped = -1;
    if (syscall(SYS_read, file, &cookie, sizeof cookie) == sizeof cookie && cookie == wanted)
        mapped = syscall(SYS_mmap, NULL, sizeof *shared_memory, PROT_READ | PROT_WRITE, MAP_SHARED,
                         file, 0L);
    syscall(SYS_close, file);
    if (mapped == -1)
        return NULL;
    syscall(SYS_madvise, mapped, sizeof *shared_memory, MADV_DONTDUMP);
    return (struct heap_shared *)mapped;
}

/* The loader allocates before there is an environment. */
struct heap_shared *notes_shared(void)
{
    if (!has_sought && environ && !__atomic_exchange_n(&has_sought, 1, __ATOMIC_RELAXED)) {
        int saved = errno;
        const char *variable = getenv(HEAP_VARIABLE);
        __atomic_store_n(&shared_memory, variable ? map_shared(variable) : NULL, __ATOMIC_RELEASE);
        errno = saved;
    }
    struct heap_shared *shared = __atomic_load_n(&shared_memory, __ATOMIC_ACQUIRE);
    return shared && shared->heartbeat ? shared : NULL;
}

__attribute__((constructor)) static void say_hello(void)
{
    notes_send((struct heap_note){.kind = NOTE_HELLO});
}

size_t read_carefully(uint32_t pid, uint64_t address, void *out, size_t size)
{
    long count = syscall(SYS_process_vm_readv, pid, &(struct iovec){out, size}, 1L,
                         &(struct iovec){(void *)(uintptr_t)address, size}, 1L, 0L);
    return count > 0 ? (size_t)count : 0;
}

/* The kernel reads the mask before it finds the request invalid. Every sandbox allows this call. */
static bool is_readable(uintptr_t address)
{
    return syscall(SYS_rt_sigprocmask, -1L, address, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

/* A coroutine or a signal handler may run on another stack, of which nothing is known. */
static bool is_on_own_stack(uintptr_t sp)
{
    struct own_stack *own = &own_stack;
    if (!own->top) {
        /* A thread's own structure lies above its stack. So do the kernel's gifts to the first. */
        own->top =
            sp < (uintptr_t)pthread_self() ? (uintptr_t)pthread_self() : getauxval(AT_RANDOM);
        own->readable = own->top & ~(uintptr_t)(SMALLEST_PAGE - 1);
    }
    if (sp >= own->top || own->top - sp > LARGEST_STACK)
        return false;
    while (sp < own->readable && !own->has_met_guard) {
        own->has_met_guard = !is_readable(own->readable - SMALLEST_PAGE);
        own->readable -= own->has_met_guard ? 0 : SMALLEST_PAGE;
    }
    return sp >= own->readable;
}

static uint32_t copy_stack(const struct heap_note *note, uintptr_t sp, void *out, size_t most)
{
    if (!is_on_own_stack(sp))
        return (uint32_t)read_carefully(note->pid, sp, out, most) & ~7U;
    size_t size = own_stack.top - sp < most ? own_stack.top - sp : most;
    memcpy(out, (const void *)sp, size);
    return (uint32_t)size & ~7U;
}

/* Returns the stack pointer. The copy must be made before the function that this is in returns. */
static inline __attribute__((always_inline)) uintptr_t save_registers(uint64_t *out)
{
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbx, (%0); mov %%rbp, 8(%0); mov %%rsp, 16(%0); lea 0(%%rip), %%rax;"
                     "mov %%rax, 24(%0); mov %%r12, 32(%0); mov %%r13, 40(%0); mov %%r14, 48(%0);"
                     "mov %%r15, 56(%0)"
                     :
                     : "r"(out)
                     : "rax", "memory");
    return out[2];
#elif defined(__aarch64__)
    __asm__ volatile("stp x19, x20, [%0]; stp x21, x22, [%0, 16]; stp x23, x24, [%0, 32];"
                     "stp x25, x26, [%0, 48]; stp x27, x28, [%0, 64]; stp x29, x30, [%0, 80];"
                     "mov x9, sp; adr x10, .; stp x9, x10, [%0, 96]"
                     :
                     : "r"(out)
                     : "x9", "x10", "memory");
    return out[12];
#else
    return (uintptr_t)&out;
#endif
}

static uint32_t write_context(const struct heap_shared *shared, const struct heap_note *note,
                              struct heap_context *context)
{
    uint8_t *rest = (uint8_t *)(context + 1);
    uint32_t most = shared->dump_bytes;
    uint32_t chain_bytes = python_write_chain(shared, note->pid, rest);
    uint32_t stack_bytes = copy_stack(note, save_registers(context->registers), rest + chain_bytes,
                                      most < MOST_STACK_BYTES ? most : MOST_STACK_BYTES);
    context->chain_bytes = chain_bytes;
    context->stack_bytes = stack_bytes;
    context->cost = clock_now() - note->time;
    return (uint32_t)sizeof *context + chain_bytes + stack_bytes;
}

/* Returns a locked page with this much room, and how much of it is used; or `end`. */
static uint32_t lock_page(struct heap_shared *shared, size_t room, uint32_t end, uint32_t *used)
{
    uint32_t first = shared->first_open;
    for (uint32_t at = first; at < end; at++) {
        struct heap_page *page = &shared->pages[at];
        if (page->is_locked || __atomic_exchange_n(&page->is_locked, 1, __ATOMIC_ACQUIRE))
            continue;
        *used = page->used;
        if (*used <= HEAP_PAGE_BYTES - room) {
            if (at != first)
                shared->first_open = at;
            return at;
        }
        __atomic_store_n(&page->is_locked, 0, __ATOMIC_RELEASE);
    }
    return end;
}

static uint64_t silence_of(const struct heap_shared *shared)
{
    uint64_t heartbeat = __atomic_load_n(&shared->heartbeat, __ATOMIC_RELAXED);
    return clock_now() - heartbeat;
}

/* Every allocation is more than stacktop can unwind. It is given time, but only while it works. */
static uint32_t pages_allowed(const struct heap_shared *shared)
{
    while (__atomic_load_n(&shared->first_open, __ATOMIC_RELAXED) >= HEAP_USUAL_PAGES - 1) {
        uint64_t silence = silence_of(shared);
        if (shared->interval != 0 || silence > PATIENCE)
            return silence > PRESUMED_DEAD ? 0 : HEAP_PAGES;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    return HEAP_PAGES;
}

static bool write_note(struct heap_shared *shared, struct heap_note note)
{
    uint32_t allowed = pages_allowed(shared);
    uint32_t end = allowed < PAGES_FOR_STACKS ? allowed : PAGES_FOR_STACKS;
    uint32_t used = 0;
    bool wants_stack =
        note.kind == NOTE_ALLOCATED || note.kind == NOTE_MAPPED || note.kind == NOTE_MOVED;
    uint32_t at = wants_stack ? lock_page(shared, sizeof note + CONTEXT_ROOM, end, &used) : end;
    bool has_stack = at < end;
    if (!has_stack && (at = lock_page(shared, sizeof note, allowed, &used)) == allowed)
        return false;
    uint8_t *place = shared->data[at] + (used & ~7U);
    note.time = clock_now();
    note.bytes = sizeof note;
    if (has_stack)
        note.bytes +=
            write_context(shared, &note, (struct heap_context *)(void *)(place + sizeof note));
    memcpy(place, &note, sizeof note);
    __atomic_store_n(&shared->pages[at].used, used + note.bytes, __ATOMIC_RELEASE);
    __atomic_store_n(&shared->pages[at].is_locked, 0, __ATOMIC_RELEASE);
    return true;
}

bool notes_send(struct heap_note note)
{
    struct heap_shared *shared = notes_shared();
    if (!shared)
        return false;
    int saved = errno;
    note.pid = (uint32_t)getpid();
    note.tid = note.kind == NOTE_FREED ? 0 : (uint32_t)syscall(SYS_gettid);
    bool is_sent = write_note(shared, note);
    if (!is_sent)
        __atomic_fetch_add(&shared->lost, 1, __ATOMIC_RELAXED);
    errno = saved;
    return is_sent;
}
