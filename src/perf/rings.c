#include "perf/rings.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/prefetch.h"
#include "base/units.h"
#include "perf/perf_open.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_RING (4 * MIB)
#define MODEST_RING MIB /* the least that suits whole stack copies, whatever the budget */
#define SMALLEST_RING (64 * KIB)
#define LARGEST_RECORD (64 * KIB)

enum {
    SAMPLES_PER_RING = 16,
    BURST_FACTOR = 4,
    WAKE_FRACTION = 4, /* the kernel wakes us when this part of a ring has filled */
    AHEAD_BYTES = 768, /* a sample's fields, and the top of its stack */
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

size_t rings_choose_size(size_t cpus, uint64_t lockable_bytes)
{
    size_t size = LARGEST_RING;
    while (size > MODEST_RING && size * cpus > RINGS_BUDGET)
        size /= 2;
    while (size > SMALLEST_RING && (size + page_size()) * cpus > lockable_bytes)
        size /= 2;
    return size;
}

uint32_t rings_pages_for_bursts(size_t cpus, uint64_t lockable_bytes)
{
    if (lockable_bytes != UINT64_MAX)
        return 0;
    size_t size = rings_choose_size(cpus, lockable_bytes);
    return (uint32_t)((size * cpus > RINGS_BUDGET ? 2 : BURST_FACTOR) * size / page_size());
}

uint32_t rings_choose_dump(size_t ring_size)
{
    size_t useful = MIN(8 * KIB, ring_size / WAKE_FRACTION);
    return (uint32_t)MIN(MAX(ring_size / SAMPLES_PER_RING, useful), LIMIT_DUMP_BYTES);
}

/*
 * Waking with cold caches costs as much as ten samples do. So the largest usual ring may fill half,
 * which leaves room for 32 more; but not one whose size was chosen, as that is to lose nothing.
 */
static uint32_t wake_bytes(size_t ring_size, bool chosen)
{
    return (uint32_t)(ring_size / (ring_size == LARGEST_RING && !chosen ? 2 : WAKE_FRACTION));
}

/* The owner is an event on ourselves: one on the target would report POLLHUP once that exits. */
static int open_owner(const struct rings *rings, int cpu, struct error *error)
{
    struct perf_event_attr attr = perf_dummy_attr();
    attr.watermark = 1;
    attr.wakeup_watermark = rings->wake_bytes;
    struct perf_place place = {.cpu = cpu};
    int descriptor = perf_open(&attr, place, -1);
    if (descriptor < 0)
        perf_explain(errno, &attr, place, "dummy", error);
    return descriptor;
}

/* Takes over the descriptor. */
static bool map_ring(struct rings *rings, int cpu, int descriptor)
{
    void *mapped =
        mmap(NULL, page_size() + rings->size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mapped == MAP_FAILED)
        file_close(&descriptor);
    else
        VEC_PUSH(&rings->each,
                 (struct cpu_ring){cpu, descriptor, mapped, (const uint8_t *)mapped + page_size()});
    return mapped != MAP_FAILED;
}

static bool explain_mapping(int number, size_t bytes, bool chosen, struct error *error)
{
    const char *smaller = chosen ? "lower -m, " : "";
    if (number == EPERM)
        return FAIL(error,
                    "the limit on locked memory leaves no room for %s of sample buffers; %sstop "
                    "your other profilers, or raise `ulimit -l` or kernel.perf_event_mlock_kb",
                    units_bytes(bytes).text, smaller);
    return FAIL(error, "cannot map %s of sample buffers: %s; %sfree some memory, or use -C",
                units_bytes(bytes).text, strerror(number), smaller);
}

static size_t size_of_pages(uint32_t pages)
{
    size_t size = page_size();
    while (size / page_size() < pages && size <= SIZE_MAX / 4)
        size *= 2;
    return size;
}

bool rings_open(struct rings *rings, const struct cpu_list *cpus, uint32_t pages,
                const struct machine *machine, struct error *error)
{
    size_t count = cpus->numbers.count;
    size_t size = pages ? size_of_pages(pages) : rings_choose_size(count, machine->lockable_bytes);
    /* The user's other profilers share the limit, so only trying tells what is left. */
    for (;; size /= 2) {
        rings->size = size;
        rings->wake_bytes = wake_bytes(size, pages != 0);
        VEC_EACH (cpu, &cpus->numbers) {
            int descriptor = open_owner(rings, *cpu, error);
            if (descriptor < 0)
                return false;
            if (!map_ring(rings, *cpu, descriptor))
                break;
        }
        if (rings->each.count == count)
            return true;
        int number = errno;
        rings_close(rings);
        if (pages || size <= SMALLEST_RING)
            return explain_mapping(number, size * count, pages != 0, error);
    }
}

bool rings_add(struct rings *rings, int cpu, struct error *error)
{
    int descriptor = open_owner(rings, cpu, error);
    return descriptor >= 0 &&
           (map_ring(rings, cpu, descriptor) || explain_mapping(errno, rings->size, false, error));
}

/* Points `next` at the record at the tail. False if there is none. */
static bool peek(struct cpu_ring *ring, size_t size)
{
    if (ring->tail == ring->head)
        return false;
    size_t offset = (size_t)(ring->tail & (size - 1));
    struct perf_event_header header;
    memcpy(&header, ring->data + offset, sizeof header);
    if (header.size < sizeof header || header.size % sizeof header != 0 ||
        header.size > MIN(ring->head - ring->tail, size)) {
        ring->tail = ring->head;
        return false;
    }
    ring->overflowed |= header.type == PERF_RECORD_LOST;
    size_t first = MIN(header.size, size - offset);
    ring->next = cursor_over(ring->data + offset, header.size);
    if (first < header.size) {
        ring->wrapped.size = 0;
        buffer_add(&ring->wrapped, ring->data + offset, first);
        buffer_add(&ring->wrapped, ring->data, header.size - first);
        ring->next = cursor_over(ring->wrapped.bytes, header.size);
    }
    return true;
}

/*
 * Large records lie pages apart, so each would begin and end with a wait for memory. The one after
 * `next` is likely to have the same size.
 */
static void fetch_ahead(const struct cpu_ring *ring, size_t size)
{
    size_t step = ring->next.left;
    size_t offset = (size_t)((ring->tail + step) & (size - 1));
    if (step < AHEAD_BYTES || ring->head - ring->tail < 2 * step || offset + step > size)
        return;
    prefetch_bytes(ring->data + offset, AHEAD_BYTES);
    prefetch_bytes(ring->data + offset + step - 1, 1);
}

/* Gives back the room of what was read, and says whether the next record is due. */
static bool advance(struct rings *rings, struct cpu_ring *ring, uint64_t horizon,
                    struct ring_reader *reader)
{
    bool has_next = peek(ring, rings->size);
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    if (!has_next)
        return false;
    fetch_ahead(ring, rings->size);
    ring->next_time = reader->time_of(reader, ring->next);
    /* A time far ahead is on another clock, as in a time namespace, and would never be due. */
    return ring->next_time <= horizon || ring->next_time - horizon > SECOND;
}

static void sift_down(struct rings *rings, size_t at)
{
    struct cpu_ring **heap = rings->heap.items;
    for (size_t child; (child = 2 * at + 1) < rings->heap.count; at = child) {
        if (child + 1 < rings->heap.count && heap[child + 1]->next_time < heap[child]->next_time)
            child++;
        if (heap[at]->next_time <= heap[child]->next_time)
            return;
        struct cpu_ring *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

/*
 * No slack is needed before the horizon: what caused a record, such as the mapping of its code, was
 * written in full before that record got its time, and so before we looked at the heads.
 */
size_t rings_drain(struct rings *rings, uint64_t horizon, struct ring_reader *reader)
{
    rings->heap.count = 0;
    VEC_EACH (ring, &rings->each) {
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        if (ring->head != ring->tail && ring->head - ring->tail + LARGEST_RECORD >= rings->size)
            ring->overflowed = true;
        if (advance(rings, ring, horizon, reader))
            VEC_PUSH(&rings->heap, ring);
    }
    for (size_t at = rings->heap.count / 2; at-- > 0;)
        sift_down(rings, at);
    size_t taken = 0;
    for (; rings->heap.count > 0; taken++) {
        struct cpu_ring *oldest = rings->heap.items[0];
        reader->take(reader, oldest->next);
        oldest->tail += oldest->next.left;
        if (!advance(rings, oldest, horizon, reader))
            rings->heap.items[0] = rings->heap.items[--rings->heap.count];
        sift_down(rings, 0);
    }
    return taken;
}

void rings_close(struct rings *rings)
{
    VEC_EACH (ring, &rings->each) {
        if (ring->control)
            munmap(ring->control, page_size() + rings->size);
        file_close(&ring->descriptor);
        buffer_free(&ring->wrapped);
    }
    VEC_FREE(&rings->each);
    VEC_FREE(&rings->heap);
}
