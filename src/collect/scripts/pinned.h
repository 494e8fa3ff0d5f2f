/*
 * Captures script frames without privileges. A thread pinned to each CPU is woken by every sample
 * there, takes the CPU from the target, and reads. The threads only peek into the rings; but a
 * ring wakes just one of its waiters, so they wait on them in the sampler's place.
 */
#ifndef STACKTOP_COLLECT_SCRIPTS_PINNED_H
#define STACKTOP_COLLECT_SCRIPTS_PINNED_H

#include "ingest/perf_record.h"
#include "perf/rings.h"
#include "runtime/python/chain.h"

struct pinned_readers;

/* The rings must outlive them. NULL on failure. */
struct pinned_readers *pinned_readers_open(const struct rings *rings, struct error *error);

/* Says where a process keeps its frames. One that is not known is taken for a child of the last. */
void pinned_readers_add(struct pinned_readers *readers, uint32_t pid,
                        const struct python_probe *probe);

/* Says how the samples that wake them are laid out, and takes note that the rings were drained. */
void pinned_readers_update(struct pinned_readers *readers, const struct perf_layout *layout);

/* A descriptor that is readable when a ring is filling up, until the next update. */
int pinned_readers_waker(const struct pinned_readers *readers);

/* The chain of a sample, valid until the next call, or an empty cursor. Ask in time order. */
struct cursor pinned_readers_take(struct pinned_readers *readers, const struct perf_record *record);

/* Accepts NULL. */
void pinned_readers_close(struct pinned_readers *readers);

#endif
