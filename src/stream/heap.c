#include "stream/heap.h"

#include "base/text.h"

static const struct heap_event_kind kinds[HEAP_EVENT_COUNT] = {
    [HEAP_INUSE_SPACE] = {"inuse_space", UNIT_BYTES, EVENT_IS_BALANCE | EVENT_IS_DEFAULT,
                          HEAP_ALLOC_SPACE, HEAP_FREED_SPACE},
    [HEAP_INUSE_OBJECTS] = {"inuse_objects", UNIT_COUNT, EVENT_IS_BALANCE, HEAP_ALLOC_OBJECTS,
                            HEAP_FREED_OBJECTS},
    [HEAP_ALLOC_SPACE] = {"alloc_space", UNIT_BYTES},
    [HEAP_ALLOC_OBJECTS] = {"alloc_objects", UNIT_COUNT},
    [HEAP_PEAK_SPACE] = {"peak_space", UNIT_BYTES, EVENT_IS_BALANCE, HEAP_PEAK_ADDED,
                         HEAP_PEAK_REMOVED},
    [HEAP_FREED_SPACE] = {"freed_space", UNIT_BYTES, EVENT_IS_HIDDEN},
    [HEAP_FREED_OBJECTS] = {"freed_objects", UNIT_COUNT, EVENT_IS_HIDDEN},
    [HEAP_PEAK_ADDED] = {"peak_added", UNIT_BYTES, EVENT_IS_HIDDEN},
    [HEAP_PEAK_REMOVED] = {"peak_removed", UNIT_BYTES, EVENT_IS_HIDDEN},
};

const struct heap_event_kind *heap_event_kind(enum heap_event event)
{
    return &kinds[event];
}

enum heap_event heap_event_named(const char *name)
{
    enum heap_event event = 0;
    while (event < HEAP_EVENT_COUNT && !text_equal(kinds[event].name, name))
        event++;
    return event;
}

bool event_is_peak(const struct event_record *event)
{
    enum heap_event which = heap_event_named(event->name);
    return (event->flags & (EVENT_IS_BALANCE | EVENT_IS_HIDDEN)) &&
           (which == HEAP_PEAK_SPACE || which == HEAP_PEAK_ADDED || which == HEAP_PEAK_REMOVED);
}
