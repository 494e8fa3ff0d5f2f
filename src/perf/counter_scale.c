#include "perf/counter_scale.h"

#include "base/sums.h"

static uint64_t scaled(struct counter_reading rise)
{
    if (rise.running == 0 || rise.running >= rise.enabled)
        return rise.value;
    long double whole = (long double)rise.value * rise.enabled / rise.running + 0.5L;
    return whole < (long double)UINT64_MAX ? (uint64_t)whole : UINT64_MAX;
}

void counter_value_add(struct counter_value *value, struct counter_reading before,
                       struct counter_reading after)
{
    struct counter_reading rise = {.value = saturating_rise(before.value, after.value),
                                   .enabled = saturating_rise(before.enabled, after.enabled),
                                   .running = saturating_rise(before.running, after.running)};
    struct counter_reading *sum = &value->sum;
    sum->value = saturating_sum(sum->value, scaled(rise));
    sum->enabled = saturating_sum(sum->enabled, rise.enabled);
    sum->running = saturating_sum(sum->running, rise.running);
    /* A target that never ran has really counted nothing. */
    value->state = sum->running == 0 && sum->enabled > 0 ? COUNTER_NOT_COUNTED : COUNTER_COUNTED;
}

double counter_running_share(const struct counter_value *value)
{
    if (value->state != COUNTER_COUNTED)
        return 0;
    const struct counter_reading *sum = &value->sum;
    return sum->running < sum->enabled ? (double)sum->running / (double)sum->enabled : 1;
}
