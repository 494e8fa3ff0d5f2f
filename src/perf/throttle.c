#include "perf/throttle.h"

#include "base/clock.h"
#include "base/sums.h"
#include "perf/perf_open.h"

/* A file's records may lack the CPU, and then each CPU has an id of its own. */
static struct throttle_place *place_of(struct throttle *throttle, const struct perf_record *record)
{
    uint64_t id = record->cpu_plus_one ? 0 : record->id;
    uint32_t number = map_get(&throttle->place_numbers, id, record->cpu_plus_one);
    if (number == 0) {
        VEC_PUSH(&throttle->places, (struct throttle_place){0});
        number = (uint32_t)throttle->places.count;
        map_put(&throttle->place_numbers, id, record->cpu_plus_one, number);
    }
    return &throttle->places.items[number - 1];
}

void throttle_see(struct throttle *throttle, const struct perf_record *record)
{
    struct throttle_place *place = place_of(throttle, record);
    if (place->paused_since != 0 && record->time > place->paused_since) {
        throttle->paused += MIN(record->time - place->paused_since, throttle->longest_pause);
        throttle->interval = place->interval;
    }
    place->paused_since = record->type == PERF_RECORD_THROTTLE ? record->time : 0;
}

void throttle_see_sample(struct throttle *throttle, const struct perf_record *record)
{
    struct throttle_place *place = place_of(throttle, record);
    place->interval = place->sampled ? saturating_rise(place->sampled, record->time) : 0;
    place->sampled = record->time;
}

static uint64_t interval_of(const struct throttle *throttle, const struct perf_event_attr *attr,
                            uint64_t top_frequency)
{
    if (attr->freq)
        return SECOND / MAX(attr->sample_freq, 1);
    if (perf_is_clock(attr))
        return attr->sample_period;
    return throttle->interval ? throttle->interval : SECOND / MAX(top_frequency, 1);
}

uint64_t throttle_take_missed(struct throttle *throttle, const struct perf_event_attr *attr,
                              uint64_t top_frequency)
{
    uint64_t interval = interval_of(throttle, attr, top_frequency);
    interval = MAX(interval, 1);
    uint64_t missed = throttle->paused / interval;
    throttle->paused %= interval;
    return missed;
}

void throttle_free(struct throttle *throttle)
{
    VEC_FREE(&throttle->places);
    map_free(&throttle->place_numbers);
}
