#include "collect/heap/mailbox.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/heap/library.h"
#include "collect/heap/preload/shared.h"
#include "runtime/python/python.h"
#include "runtime/runtimes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#define USUAL_PAUSE (25 * MILLISECOND)
#define REVIEW_PAUSE (100 * MILLISECOND)
#define LARGEST_BLOCK (UINT64_C(1) << 48)
/* Unwinding a note costs us about this much, and may well take it from the target's CPU. */
#define OUR_COST (2 * MICROSECOND)

enum {
    SHORTEST_INTERVAL = 4096,
    LONGEST_INTERVAL = 64 * 1024 * 1024,
    LARGEST_BUDGET = 256,
    SMALLEST_BUDGET = 2,
    COST_FRACTION = 25, /* notes may take this part of one CPU */
    WARM_PAGES = 16,    /* the others go back to the system when they are empty */
    MOST_THINNING = 1 << 24,
};

struct waiting_note {
    struct heap_note note;
    const uint8_t *context;
};

struct mailbox {
    int descriptor;
    struct heap_shared *shared;
    VEC(char *) environment;
    struct ingest *ingest;
    struct ledger *ledger;
    uint32_t taken[HEAP_PAGES];       /* the bytes of each that have been gathered */
    VEC(struct waiting_note) waiting; /* by time */
    size_t next;
    uint64_t gathered; /* every note up to this time has been */
    struct call_chain chain;
    struct map moving; /* the threads whose last note unmapped something */
    bool was_greeted;
    bool is_lagging;
    uint32_t interval;
    uint32_t budget;
    uint64_t reviewed;
    uint64_t cost; /* since then */
};

static void build_environment(struct mailbox *mailbox, const char *library)
{
    const char *others = getenv("LD_PRELOAD");
    VEC_PUSH(&mailbox->environment,
             xasprintf("LD_PRELOAD=%s%s%s", library, others ? ":" : "", others ? others : ""));
    VEC_PUSH(&mailbox->environment, xasprintf(HEAP_VARIABLE "=/proc/%d/fd/%d:%" PRIu64, getpid(),
                                              mailbox->descriptor, mailbox->shared->cookie));
    for (char **entry = environ; *entry; entry++)
        if (!text_starts_with(*entry, "LD_PRELOAD=") &&
            !text_starts_with(*entry, HEAP_VARIABLE "="))
            VEC_PUSH(&mailbox->environment, xstrdup(*entry));
    VEC_PUSH(&mailbox->environment, NULL);
}

/* The seal keeps the target from taking pages away under us. */
static bool share_memory(struct mailbox *mailbox, struct error *error)
{
    int file = mailbox->descriptor = memfd_create("stacktop", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *mapped = MAP_FAILED;
    if (file >= 0 && ftruncate(file, sizeof *mailbox->shared) == 0 &&
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        mapped = mmap(NULL, sizeof *mailbox->shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        return FAIL(error,
                    "cannot share memory with the command: %s; raise `ulimit -v` and `ulimit -f`",
                    strerror(errno));
    mailbox->shared = mapped;
    return true;
}

struct mailbox *mailbox_open(bool wants_every_allocation, struct error *error)
{
    struct mailbox *mailbox = xcalloc(1, sizeof *mailbox);
    char *library = share_memory(mailbox, error) ? library_install(error) : NULL;
    if (!library) {
        mailbox_close(mailbox);
        return NULL;
    }
    struct heap_shared *shared = mailbox->shared;
    mailbox->reviewed = shared->heartbeat = clock_now();
    shared->cookie = hash_pair(shared->heartbeat, (uint64_t)getpid());
    mailbox->interval = shared->interval = wants_every_allocation ? 0 : SHORTEST_INTERVAL;
    mailbox->budget = shared->site_budget = LARGEST_BUDGET;
    build_environment(mailbox, library);
    free(library);
    return mailbox;
}

char *const *mailbox_environment(const struct mailbox *mailbox)
{
    return mailbox->environment.items;
}

void mailbox_connect(struct mailbox *mailbox, struct ingest *ingest, struct ledger *ledger,
                     uint32_t dump_bytes)
{
    mailbox->ingest = ingest;
    mailbox->ledger = ledger;
    mailbox->shared->dump_bytes = dump_bytes ? dump_bytes : UINT16_MAX;
}

static void empty_page(struct mailbox *mailbox, size_t at)
{
    struct heap_page *page = &mailbox->shared->pages[at];
    if (mailbox->taken[at] == 0 || __atomic_exchange_n(&page->is_locked, 1, __ATOMIC_ACQUIRE))
        return;
    if (page->used <= mailbox->taken[at]) {
        page->used = mailbox->taken[at] = 0;
        if (at >= (mailbox->interval ? WARM_PAGES : HEAP_USUAL_PAGES))
            madvise(mailbox->shared->data[at], HEAP_PAGE_BYTES, MADV_REMOVE);
    }
    __atomic_store_n(&page->is_locked, 0, __ATOMIC_RELEASE);
}

static void gather_page(struct mailbox *mailbox, size_t at)
{
    uint32_t used = __atomic_load_n(&mailbox->shared->pages[at].used, __ATOMIC_ACQUIRE);
    uint32_t *taken = &mailbox->taken[at];
    for (used = MIN(used, HEAP_PAGE_BYTES); *taken + sizeof(struct heap_note) <= used;) {
        struct waiting_note next = {.context =
                                        mailbox->shared->data[at] + *taken + sizeof next.note};
        memcpy(&next.note, next.context - sizeof next.note, sizeof next.note);
        bool is_whole = next.note.bytes >= sizeof next.note && next.note.bytes <= used - *taken;
        /* A time far ahead is on the clock of another namespace. */
        if (is_whole && next.note.time > mailbox->gathered &&
            next.note.time - mailbox->gathered < SECOND)
            return;
        *taken = is_whole ? *taken + next.note.bytes : used;
        next.note.time = MIN(next.note.time, mailbox->gathered);
        if (is_whole)
            VEC_PUSH(&mailbox->waiting, next);
    }
}

static int compare_notes(const void *first, const void *second)
{
    const struct waiting_note *a = first;
    const struct waiting_note *b = second;
    return a->note.time != b->note.time ? COMPARE(a->note.time, b->note.time)
                                        : COMPARE(a->context, b->context);
}

/* What led to a note was sent before that got its time, and so before we looked at the pages. */
static void gather(struct mailbox *mailbox)
{
    struct heap_shared *shared = mailbox->shared;
    mailbox->waiting.count = mailbox->next = 0;
    for (size_t at = 0; at < HEAP_PAGES; at++)
        empty_page(mailbox, at);
    mailbox->is_lagging = shared->first_open >= WARM_PAGES / 2;
    __atomic_store_n(&shared->first_open, 0, __ATOMIC_RELAXED);
    mailbox->gathered = shared->heartbeat = clock_now();
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (size_t at = 0; at < HEAP_PAGES; at++)
        gather_page(mailbox, at);
    VEC_SORT(&mailbox->waiting, compare_notes);
}

static void guide_python(struct mailbox *mailbox, const struct heap_note *note)
{
    struct ingest *ingest = mailbox->ingest;
    struct heap_python *python = &mailbox->shared->pythons[note->pid % HEAP_PYTHONS];
    const struct hosted_runtime *hosted =
        python->pid == note->pid
            ? NULL
            : runtimes_find(ingest_runtimes(ingest),
                            tasks_find_fresh(ingest_tasks(ingest), note->pid, note->tid));
    const struct python_probe *probe =
        hosted && hosted->kind == &python_runtime ? python_probe_of(hosted->state) : NULL;
    if (!probe)
        return;
    __atomic_store_n(&python->pid, 0, __ATOMIC_SEQ_CST);
    python->probe = *probe;
    __atomic_store_n(&python->pid, note->pid, __ATOMIC_RELEASE);
}

static void unwind(struct mailbox *mailbox, const struct waiting_note *waiting)
{
    const struct heap_note *note = &waiting->note;
    struct cursor bytes = cursor_over(waiting->context, note->bytes - sizeof *note);
    struct heap_context context;
    cursor_copy(&bytes, &context, sizeof context);
    struct cursor chain = cursor_slice(&bytes, context.chain_bytes);
    struct perf_record record = {
        PERF_RECORD_SAMPLE,
        PERF_RECORD_MISC_USER,
        note->pid,
        note->tid,
        .time = note->time,
        .sample = {.user_abi = PERF_SAMPLE_REGS_ABI_64,
                   .user_mask = HEAP_REGISTER_MASK,
                   .user_registers = cursor_over(context.registers, sizeof context.registers),
                   .user_stack = cursor_slice(&bytes, context.stack_bytes),
                   .user_stack_asked = context.stack_bytes}};
    mailbox->chain.places.count = 0;
    mailbox->chain.truncated = false;
    if (bytes.failed)
        return;
    mailbox->cost += MIN(context.cost, 100 * OUR_COST) + OUR_COST;
    struct runtimes *runtimes = ingest_runtimes(mailbox->ingest);
    guide_python(mailbox, note);
    runtimes_offer(runtimes, (struct frame_capture){note->tid, note->time, chain});
    ingest_unwind(mailbox->ingest, &record, &mailbox->chain);
    runtimes_offer(runtimes, (struct frame_capture){0});
}

static struct allocation allocation_of(struct mailbox *mailbox, const struct waiting_note *waiting)
{
    const struct heap_note *note = &waiting->note;
    unwind(mailbox, waiting);
    bool is_block = note->kind == NOTE_ALLOCATED;
    double thinning = is_block && note->thinning > 1 ? fmin(note->thinning, MOST_THINNING) : 1;
    double chance =
        is_block && note->interval && note->size ? -expm1(-(double)note->size / note->interval) : 1;
    return (struct allocation){note->pid,         note->tid, note->address,  note->size,
                               thinning / chance, thinning,  &mailbox->chain};
}

static void take_note(struct mailbox *mailbox, const struct waiting_note *waiting)
{
    const struct heap_note *note = &waiting->note;
    struct ledger *ledger = mailbox->ledger;
    if (note->size > LARGEST_BLOCK || note->address > INT64_MAX || note->pid == 0)
        return;
    mailbox->was_greeted = true;
    if (note->kind == NOTE_FREED) {
        ledger_free_block(ledger, note->pid, note->address);
    } else if (note->kind == NOTE_UNMAPPED || note->kind == NOTE_MOVING) {
        if (ledger_unmap(ledger, note->pid, note->address, note->size) && note->kind == NOTE_MOVING)
            map_put(&mailbox->moving, note->tid, 0, 1);
    } else if (note->kind == NOTE_HELLO) {
        guide_python(mailbox, note);
    } else if (note->kind != NOTE_MOVED || map_get(&mailbox->moving, note->tid, 0)) {
        struct allocation allocation = allocation_of(mailbox, waiting);
        (note->kind == NOTE_ALLOCATED ? ledger_allocate : ledger_map)(ledger, &allocation);
        map_remove(&mailbox->moving, note->tid, 0);
    }
}

void mailbox_read(struct mailbox *mailbox, uint64_t time)
{
    enum {
        NOTES_PER_BEAT = 1024
    };
    for (;; gather(mailbox)) {
        for (; mailbox->next < mailbox->waiting.count &&
               mailbox->waiting.items[mailbox->next].note.time <= time;
             mailbox->next++) {
            take_note(mailbox, &mailbox->waiting.items[mailbox->next]);
            if (mailbox->next % NOTES_PER_BEAT == 0)
                mailbox->shared->heartbeat = clock_now();
        }
        if (mailbox->gathered >= time || time > clock_now())
            return;
    }
}

/* Busy callers are thinned first. Only if there are too many of them do all get fewer notes. */
static void adapt(struct mailbox *mailbox, uint64_t allowed)
{
    for (uint64_t cost = mailbox->cost; cost > allowed; cost /= 3) {
        if (mailbox->budget > SMALLEST_BUDGET)
            mailbox->budget /= 2;
        else if (mailbox->interval < LONGEST_INTERVAL)
            mailbox->interval *= 2;
    }
    if (mailbox->cost < allowed / 3 && mailbox->interval > SHORTEST_INTERVAL)
        mailbox->interval /= 2;
    else if (mailbox->cost < allowed / 3 && mailbox->budget < LARGEST_BUDGET)
        mailbox->budget *= 2;
    mailbox->shared->interval = mailbox->interval;
    mailbox->shared->site_budget = mailbox->budget;
}

uint64_t mailbox_pace(struct mailbox *mailbox, uint64_t now)
{
    if (mailbox->interval != 0 && now >= mailbox->reviewed + REVIEW_PAUSE) {
        adapt(mailbox, (now - mailbox->reviewed) / COST_FRACTION);
        mailbox->reviewed = now;
        mailbox->cost = 0;
    }
    return now + (mailbox->is_lagging ? MILLISECOND : USUAL_PAUSE);
}

void mailbox_forget(struct mailbox *mailbox, uint32_t pid)
{
    struct heap_python *python = &mailbox->shared->pythons[pid % HEAP_PYTHONS];
    if (python->pid == pid)
        python->pid = 0;
}

bool mailbox_was_greeted(const struct mailbox *mailbox)
{
    return mailbox->was_greeted;
}

uint64_t mailbox_lost(const struct mailbox *mailbox)
{
    return __atomic_load_n(&mailbox->shared->lost, __ATOMIC_RELAXED);
}

void mailbox_close(struct mailbox *mailbox)
{
    if (!mailbox)
        return;
    if (mailbox->shared) {
        mailbox->shared->heartbeat = 0;
        madvise(mailbox->shared->data, sizeof mailbox->shared->data, MADV_REMOVE);
        munmap(mailbox->shared, sizeof *mailbox->shared);
    }
    file_close(&mailbox->descriptor);
    VEC_EACH (entry, &mailbox->environment)
        free(*entry);
    VEC_FREE(&mailbox->environment);
    VEC_FREE(&mailbox->waiting);
    VEC_FREE(&mailbox->chain.places);
    map_free(&mailbox->moving);
    free(mailbox);
}
