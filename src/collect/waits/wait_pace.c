#include "collect/waits/wait_pace.h"

#include "base/clock.h"

enum {
    STACKS_WANTED = 2000, /* a second; each stalls the target for some microseconds */
    STACKS_TOO_MANY = 2 * STACKS_WANTED,
    STACKS_TOO_FEW = STACKS_WANTED / 4,
    BURST = 48, /* samples, which fill a good part of a ring */
    SHORTEST_THINNED_PERIOD = 7,
    LONGEST_PERIOD = 100000,
    IDLE_ROUNDS = 8,
    INTERVAL_RANGE = 8 /* the longest interval between looks, in shortest ones */
};

#define THINNED_INTERVAL (10 * MILLISECOND) /* long waits should not depend on a lucky switch */
#define CURIOUS_INTERVAL (2 * MILLISECOND)  /* while looks find what samples cannot */
#define MUCH_MISSED (3 * MILLISECOND)

static bool is_prime(uint64_t number)
{
    for (uint64_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0)
            return false;
    }
    return true;
}

/* A prime of some size, since a loop with a multiple of that many waits would show only a few. */
static void choose_period(struct wait_pace *pace, uint64_t switches_a_second)
{
    uint64_t period = 1;
    if (switches_a_second > STACKS_WANTED) {
        period =
            MIN(MAX(switches_a_second / STACKS_WANTED, SHORTEST_THINNED_PERIOD), LONGEST_PERIOD);
        while (!is_prime(period))
            period++;
    }
    pace->method = (struct wait_method){period, period > 1 ? THINNED_INTERVAL : 0};
}

void wait_pace_start(struct wait_pace *pace, bool has_stacks)
{
    pace->method =
        (struct wait_method){has_stacks, has_stacks ? CURIOUS_INTERVAL : pace->shortest_interval};
    pace->calm_rounds = 0;
}

void wait_pace_count_sample(struct wait_pace *pace, uint64_t time, uint64_t opened_period)
{
    if (pace->burst_samples++ == 0)
        pace->burst_start = time;
    if (pace->burst_samples < BURST)
        return;
    pace->burst_samples = 0;
    uint64_t rate = BURST * SECOND / MAX(time - pace->burst_start, 1);
    /* One burst is no trend: a loop may switch a few dozen times and then rest. */
    pace->fast_bursts = rate > STACKS_TOO_MANY ? pace->fast_bursts + 1 : 0;
    if (pace->fast_bursts >= 2)
        choose_period(pace, rate * opened_period);
}

void wait_pace_hurry(struct wait_pace *pace, struct wait_tally tally)
{
    if (pace->method.switch_period != 0) {
        if (tally.obscure > MUCH_MISSED)
            pace->method.look_interval = CURIOUS_INTERVAL;
    } else if (tally.missed + tally.obscure > MUCH_MISSED)
        pace->method.look_interval = pace->shortest_interval;
    else if (tally.switches > 0 && pace->method.look_interval == 0)
        pace->method.look_interval = INTERVAL_RANGE * pace->shortest_interval;
}

void wait_pace_review(struct wait_pace *pace, struct wait_tally tally, uint64_t span)
{
    struct wait_method *method = &pace->method;
    uint64_t rate = (uint64_t)((double)tally.switches * SECOND / (double)MAX(span, 1));
    if (method->switch_period > 1 && rate / method->switch_period < STACKS_TOO_FEW)
        choose_period(pace, rate);
    if (method->switch_period != 0) {
        pace->calm_rounds = tally.obscure > MUCH_MISSED ? 0 : pace->calm_rounds + 1;
        if (pace->calm_rounds >= IDLE_ROUNDS)
            method->look_interval = method->switch_period > 1 ? THINNED_INTERVAL : 0;
        return;
    }
    pace->calm_rounds = tally.switches > 0 ? 0 : pace->calm_rounds + 1;
    if (pace->calm_rounds >= IDLE_ROUNDS)
        method->look_interval = 0;
    else if (tally.missed + tally.obscure < MUCH_MISSED / 4)
        method->look_interval =
            MIN(2 * method->look_interval, INTERVAL_RANGE * pace->shortest_interval);
}

uint64_t wait_pace_pause(struct wait_pace *pace)
{
    uint64_t interval = pace->method.look_interval;
    return interval ? interval / 2 + hash_pair(++pace->draws, interval) % interval : 0;
}
