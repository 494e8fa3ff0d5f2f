/* The few counters that go with every sampling run, for IPC and fault rates. */
#include "collect/collector.h"

#include "base/clock.h"
#include "perf/counter_set.h"

#define LIVE_EVENTS "{cycles,instructions},page-faults,major-faults,context-switches"

enum {
    LIVE_EVENT_COUNT = 5,
    MOST_PLACES = 256,
    SPARE_DESCRIPTORS = 256,
};

struct live_counters {
    struct collection *collection;
    struct event_list events;
    struct counter_set set;
    counter_mark last;
    uint64_t time;
};

static void *counters_plan(struct collection *collection,
                           __attribute__((unused)) struct error *error)
{
    struct live_counters *live = xmalloc(sizeof *live);
    *live = (struct live_counters){.collection = collection};
    return live;
}

/* What the machine lacks or forbids is left out, and all of it if there is too much to read. */
static void counters_start(void *state)
{
    struct live_counters *live = state;
    if (live->collection->config.trace_only)
        return;
    const struct attachment *attachment = &live->collection->attachment;
    struct error ignored = {0};
    size_t places = counter_places_count(attachment->target);
    if (places > MOST_PLACES ||
        machine_free_descriptors() < places * LIVE_EVENT_COUNT + SPARE_DESCRIPTORS ||
        !event_list_parse(&live->events, LIVE_EVENTS, &ignored) ||
        !counter_set_open(&live->set, &live->events, attachment->target, attachment->awaits_exec,
                          &ignored))
        counter_set_close(&live->set);
    counter_set_read(&live->set, &live->last);
    live->time = clock_now();
}

static void counters_tick(void *state)
{
    struct live_counters *live = state;
    struct emitter *emitter = live->collection->attachment.emitter;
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

static void counters_close(void *state)
{
    struct live_counters *live = state;
    counter_set_close(&live->set);
    event_list_free(&live->events);
    VEC_FREE(&live->last);
    free(live);
}

const struct collector counters_collector = {
    .plan = counters_plan, .start = counters_start, .tick = counters_tick, .close = counters_close};
