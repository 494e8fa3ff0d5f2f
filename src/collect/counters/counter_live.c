#include "collect/counters/counter_live.h"

#include "base/clock.h"
#include "perf/counter_set.h"

#define LIVE_EVENTS "{cycles,instructions},page-faults,major-faults,context-switches"

enum {
    LIVE_EVENT_COUNT = 5,
    MOST_PLACES = 256,
    SPARE_DESCRIPTORS = 256,
};

struct live_counters {
    struct event_list events;
    struct counter_set set;
    counter_mark last;
    uint64_t time;
};

struct live_counters *live_counters_open(struct target *target, bool at_exec)
{
    struct live_counters *live = xcalloc(1, sizeof *live);
    struct error ignored = {0};
    size_t places = counter_places_count(target);
    if (places > MOST_PLACES ||
        machine_free_descriptors() < places * LIVE_EVENT_COUNT + SPARE_DESCRIPTORS ||
        !event_list_parse(&live->events, LIVE_EVENTS, &ignored) ||
        !counter_set_open(&live->set, &live->events, target, at_exec, &ignored))
        counter_set_close(&live->set);
    counter_set_read(&live->set, &live->last);
    live->time = clock_now();
    return live;
}

void live_counters_report(struct live_counters *live, struct emitter *emitter)
{
    if (!live)
        return;
    counter_mark mark = {0};
    struct counter_value values[LIVE_EVENT_COUNT];
    counter_set_read(&live->set, &mark);
    counter_set_between(&live->set, &live->last, &mark, values);
    uint64_t now = clock_now();
    for (size_t i = 0; i < live->set.counters.count; i++) {
        struct counter_record counter = {.name = live->events.items[i].name,
                                         .time = now,
                                         .span = now - live->time,
                                         .value = values[i].sum.value};
        if (values[i].state == COUNTER_COUNTED)
            emit_record(emitter, &(struct record){.kind = RECORD_COUNTER, .counter = counter});
    }
    VEC_FREE(&live->last);
    live->last = mark;
    live->time = now;
}

void live_counters_close(struct live_counters *live)
{
    if (!live)
        return;
    counter_set_close(&live->set);
    event_list_free(&live->events);
    VEC_FREE(&live->last);
    free(live);
}
