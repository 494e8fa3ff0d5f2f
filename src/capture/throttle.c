#include "capture/throttle.h"

#include "base/clock.h"

void throttle_see(struct throttle *throttle, const struct perf_record *record)
{
    VEC_EXTEND(&throttle->paused_since, (size_t)record->cpu_plus_one + 1);
    uint64_t *since = &throttle->paused_since.items[record->cpu_plus_one];
    if (*since != 0 && record->time > *since)
        throttle->paused += MIN(record->time - *since, throttle->longest_pause);
    *since = record->type == PERF_RECORD_THROTTLE ? record->time : 0;
}

uint64_t throttle_take_missed(struct throttle *throttle, uint64_t frequency)
{
    uint64_t period = MAX(SECOND / MAX(frequency, 1), 1);
    uint64_t missed = throttle->paused / period;
    throttle->paused %= period;
    return missed;
}

void throttle_free(struct throttle *throttle)
{
    VEC_FREE(&throttle->paused_since);
}
