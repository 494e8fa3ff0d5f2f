/* The kernel's rings, one per CPU, which all our events share and which are read as one. */
#ifndef STACKTOP_PERF_RINGS_H
#define STACKTOP_PERF_RINGS_H

#include "base/containers/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/units.h"
#include "os/machine.h"

struct cpu_ring {
    int cpu;
    int descriptor; /* readable when the ring is filling up */
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint64_t head;
    uint64_t tail;
    uint64_t next_time;    /* of the record at the tail */
    struct buffer wrapped; /* a copy of that record, if it lies across the end */
    struct cursor next;
    bool overflowed; /* it was seen with no room for a sample; the reader clears this */
};

/* Starts zeroed. */
struct rings {
    VEC(struct cpu_ring) each;
    VEC(struct cpu_ring *) heap;
    size_t size; /* of each ring's data: a power of two */
    uint32_t wake_bytes;
};

/* Takes whole records, headers included. Embed it and use CONTAINER_OF. */
struct ring_reader {
    uint64_t (*time_of)(struct ring_reader *reader, struct cursor record);
    void (*take)(struct ring_reader *reader, struct cursor record);
};

enum {
    LIMIT_DUMP_BYTES = 65528 /* bytes of stack that the kernel can put in one sample */
};

/* For all rings, as they count as our resident memory. Many CPUs need more. */
#define RINGS_BUDGET (16 * MIB)

/* The size for each of `cpus` rings that suits our memory budget and the limit on locking. */
size_t rings_choose_size(size_t cpus, uint64_t lockable_bytes);

/* The largest stack dump that leaves room for enough samples in a ring of this size. */
uint32_t rings_choose_dump(size_t ring_size);

/* Maps rings of `pages` each, or with 0 of the best size that the kernel grants. */
bool rings_open(struct rings *rings, const struct cpu_list *cpus, uint32_t pages,
                const struct machine *machine, struct error *error);

/* Adds a ring like the others. Pointers to those are then stale. */
bool rings_add(struct rings *rings, int cpu, struct error *error);

/* Feeds the records stamped up to `horizon` to the reader, oldest first. Returns how many. */
size_t rings_drain(struct rings *rings, uint64_t horizon, struct ring_reader *reader);

/* Unmaps and closes them. */
void rings_close(struct rings *rings);

/* The larger size for events that must not be lost; 0, the usual, if locked memory is limited. */
uint32_t rings_pages_for_bursts(size_t cpus, uint64_t lockable_bytes);

#endif
