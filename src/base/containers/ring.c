#include "base/containers/ring.h"

#include "base/alloc.h"
#include "base/file.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

/*
 * Each side clears its eventfd and only then looks at the other's counter, and signals only after
 * moving its own. With sequentially consistent atomics, no wake-up can fall between the two.
 */
struct ring {
    atomic_size_t written; /* both count for ever, and are masked on use */
    atomic_size_t consumed;
    atomic_bool wants_room;
    atomic_bool closed;
    atomic_bool abandoned;
    int data_event;
    int room_event;
    size_t capacity;
    char bytes[];
};

static void clear_event(int descriptor)
{
    eventfd_t ignored;
    eventfd_read(descriptor, &ignored);
}

struct ring *ring_new(size_t capacity, struct error *error)
{
    struct ring *ring = xcalloc(1, sizeof *ring + capacity);
    ring->capacity = capacity;
    ring->data_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ring->room_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (ring->data_event < 0 || ring->room_event < 0) {
        error_set(error, ERROR_FAILURE, "cannot create an eventfd: %s; raise `ulimit -n`",
                  strerror(errno));
        ring_free(ring);
        return NULL;
    }
    return ring;
}

void ring_free(struct ring *ring)
{
    if (!ring)
        return;
    file_close(&ring->data_event);
    file_close(&ring->room_event);
    free(ring);
}

static size_t room(const struct ring *ring)
{
    return ring->capacity - (atomic_load(&ring->written) - atomic_load(&ring->consumed));
}

/* The room there is, after asking to be woken if that is less than `wanted`. */
static size_t room_for(struct ring *ring, size_t wanted)
{
    if (room(ring) < wanted) {
        clear_event(ring->room_event);
        atomic_store(&ring->wants_room, true);
    }
    return room(ring);
}

size_t ring_write(struct ring *ring, const void *bytes, size_t size)
{
    size_t available = room_for(ring, size);
    size = MIN(size, available);
    if (size == 0)
        return 0;
    size_t written = atomic_load(&ring->written);
    size_t at = written & (ring->capacity - 1);
    size_t first = MIN(size, ring->capacity - at);
    memcpy(ring->bytes + at, bytes, first);
    memcpy(ring->bytes, (const char *)bytes + first, size - first);
    atomic_store(&ring->written, written + size);
    eventfd_write(ring->data_event, 1);
    return size;
}

bool ring_write_whole(struct ring *ring, const void *bytes, size_t size)
{
    return room_for(ring, size) >= size && ring_write(ring, bytes, size) == size;
}

int ring_room_descriptor(const struct ring *ring)
{
    return ring->room_event;
}

void ring_wake_consumer(struct ring *ring)
{
    eventfd_write(ring->data_event, 1);
}

void ring_close(struct ring *ring)
{
    atomic_store(&ring->closed, true);
    eventfd_write(ring->data_event, 1);
}

bool ring_is_abandoned(const struct ring *ring)
{
    return atomic_load(&ring->abandoned);
}

size_t ring_read(struct ring *ring, void *bytes, size_t size)
{
    clear_event(ring->data_event);
    size_t consumed = atomic_load(&ring->consumed);
    size_t available = atomic_load(&ring->written) - consumed;
    if (available > size || atomic_load(&ring->closed))
        eventfd_write(ring->data_event, 1);
    size = MIN(size, available);
    if (size == 0)
        return 0;
    size_t at = consumed & (ring->capacity - 1);
    size_t first = MIN(size, ring->capacity - at);
    memcpy(bytes, ring->bytes + at, first);
    memcpy((char *)bytes + first, ring->bytes, size - first);
    atomic_store(&ring->consumed, consumed + size);
    if (atomic_exchange(&ring->wants_room, false))
        eventfd_write(ring->room_event, 1);
    return size;
}

int ring_data_descriptor(const struct ring *ring)
{
    return ring->data_event;
}

bool ring_is_empty(const struct ring *ring)
{
    return room(ring) == ring->capacity;
}

bool ring_is_finished(const struct ring *ring)
{
    return atomic_load(&ring->closed) && ring_is_empty(ring);
}

void ring_abandon(struct ring *ring)
{
    atomic_store(&ring->abandoned, true);
    eventfd_write(ring->room_event, 1);
}
