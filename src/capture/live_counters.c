#include "capture/live_counters.h"

#include "base/clock.h"

#include <unistd.h>

enum {
    SPARE_DESCRIPTORS = 512,
    MOST_THREADS = 512 /* each is read a few times a second */
};

static const struct counter_kind {
    const char *name;
    uint32_t type;
    uint64_t config;
} kinds[] = {
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
};

struct reading {
    uint64_t value;
    uint64_t enabled;
    uint64_t running;
};

struct live_counter {
    struct perf_event_attr attr;
    struct descriptor_list events;
    struct reading last;
};

struct live_counters {
    struct live_counter each[COUNT_OF(kinds)];
    uint64_t time;
};

static bool open_counter(void *context, struct perf_place place, struct descriptor_list *out)
{
    int descriptor = perf_open_or_user_only(context, place, -1);
    if (descriptor >= 0)
        VEC_PUSH(&out->descriptors, descriptor);
    return descriptor >= 0;
}

struct live_counters *live_counters_open(struct target *target)
{
    struct live_counters *counters = xcalloc(1, sizeof *counters);
    counters->time = clock_now();
    size_t places = target_count_places(target);
    if ((target_is_per_thread(target) && places > MOST_THREADS) ||
        machine_free_descriptors() < places * COUNT_OF(kinds) + SPARE_DESCRIPTORS)
        return counters;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct live_counter *counter = &counters->each[i];
        counter->attr = (struct perf_event_attr){
            .type = kinds[i].type,
            .config = kinds[i].config,
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .inherit = target_inherits(target),
        };
        struct perf_place refused;
        target_open_counters(target, open_counter, &counter->attr, &counter->events, &refused);
    }
    return counters;
}

static struct reading read_counter(const struct live_counter *counter)
{
    struct reading sum = {0};
    VEC_EACH (descriptor, &counter->events.descriptors) {
        struct reading one;
        if (read(*descriptor, &one, sizeof one) == sizeof one)
            sum = (struct reading){sum.value + one.value, sum.enabled + one.enabled,
                                   sum.running + one.running};
    }
    return sum;
}

/* Hardware counters may have to take turns, and then count for a part of the time only. */
static uint64_t scaled_rise(struct reading before, struct reading after, bool takes_turns)
{
    if (after.value <= before.value)
        return 0;
    uint64_t rise = after.value - before.value;
    if (!takes_turns || after.running <= before.running || after.enabled <= before.enabled)
        return rise;
    return (uint64_t)((double)rise * (double)(after.enabled - before.enabled) /
                      (double)(after.running - before.running));
}

void live_counters_report(struct live_counters *counters, struct emitter *emitter)
{
    uint64_t now = clock_now();
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct live_counter *counter = &counters->each[i];
        struct reading reading = read_counter(counter);
        struct counter_record record = {
            kinds[i].name, now, now - counters->time,
            scaled_rise(counter->last, reading, kinds[i].type == PERF_TYPE_HARDWARE)};
        if (emitter && counter->events.descriptors.count > 0)
            emit_record(emitter, &(struct record){RECORD_COUNTER, .counter = record});
        counter->last = reading;
    }
    counters->time = now;
}

void live_counters_close(struct live_counters *counters)
{
    if (!counters)
        return;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        descriptor_list_close(&counters->each[i].events);
    free(counters);
}
