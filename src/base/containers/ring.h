/*
 * A lock-free byte pipe from one producer thread to one consumer thread. Nothing here blocks:
 * each side polls its descriptor, an eventfd, when it wants to wait.
 */
#ifndef STACKTOP_BASE_CONTAINERS_RING_H
#define STACKTOP_BASE_CONTAINERS_RING_H

#include "base/error.h"

struct ring;

/* A ring of `capacity` bytes, a power of two. NULL if no descriptors are left. */
struct ring *ring_new(size_t capacity, struct error *error);

/* Releases a ring that neither thread uses any more. Accepts NULL. */
void ring_free(struct ring *ring);

/* Producer: copies in as many of the bytes as fit, wakes the consumer, and returns how many. */
size_t ring_write(struct ring *ring, const void *bytes, size_t size);

/* Producer: copies in all of the bytes, or none if they do not fit. */
bool ring_write_whole(struct ring *ring, const void *bytes, size_t size);

/* Producer: readable when there may be room again, after a write that did not fit. */
int ring_room_descriptor(const struct ring *ring);

/* Producer: makes the consumer look, although nothing was written. */
void ring_wake_consumer(struct ring *ring);

/* Producer: says that nothing more will be written. */
void ring_close(struct ring *ring);

/* Producer: whether the consumer has stopped reading for good. */
bool ring_is_abandoned(const struct ring *ring);

/* Consumer: copies out at most `size` bytes and returns how many. Fewer means it is empty. */
size_t ring_read(struct ring *ring, void *bytes, size_t size);

/* Consumer: readable while there may be something to read, and once the ring is closed. */
int ring_data_descriptor(const struct ring *ring);

/* Consumer: whether all that was written has been read. */
bool ring_is_empty(const struct ring *ring);

/* Consumer: whether the ring is closed and empty. */
bool ring_is_finished(const struct ring *ring);

/* Consumer: says that nothing more will be read, and wakes the producer. */
void ring_abandon(struct ring *ring);

#endif
