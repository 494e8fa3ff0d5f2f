/* The events of a heap. Those that can fall have no samples, and stand for a difference of two. */
#ifndef STACKTOP_STREAM_HEAP_H
#define STACKTOP_STREAM_HEAP_H

#include "stream/record.h"

enum heap_event {
    HEAP_INUSE_SPACE,
    HEAP_INUSE_OBJECTS,
    HEAP_ALLOC_SPACE,
    HEAP_ALLOC_OBJECTS,
    HEAP_PEAK_SPACE,
    HEAP_FREED_SPACE, /* these have the stack and thread that allocated */
    HEAP_FREED_OBJECTS,
    HEAP_PEAK_ADDED, /* as a new peak replaces the last */
    HEAP_PEAK_REMOVED,
    HEAP_EVENT_COUNT,
};

struct heap_event_kind {
    const char *name;
    const char *unit;
    uint32_t flags;
    enum heap_event plus; /* for EVENT_IS_BALANCE */
    enum heap_event minus;
};

/* The name, unit and flags of one. */
const struct heap_event_kind *heap_event_kind(enum heap_event event);

/* The one with this name, or HEAP_EVENT_COUNT. */
enum heap_event heap_event_named(const char *name);

/* A peak is the highest since the start, so the start of a range means nothing to it. */
bool event_is_peak(const struct event_record *event);

#endif
