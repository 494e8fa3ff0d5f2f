#include "collect/cpu/governor.h"

#include "base/attributes.h"
#include "base/clock.h"
#include "base/sums.h"

#include <stdbool.h>

#define WINDOW (25 * MILLISECOND)
#define CALM_ENOUGH (10 * SECOND)

/* Of one CPU. Above the first, a pause of a few milliseconds can no longer be made up for. */
#define MOST_LOAD 0.6
#define AIMED_LOAD 0.35

enum {
    /* With fewer samples a second, the cause is something else, such as a large module's tables. */
    FEWEST_SAMPLES = 16000,
    STRAINED_WINDOWS = 2, /* a single one may be a stall */
    LOWEST_FREQUENCY = 19,
};

uint64_t governor_due(const struct governor *governor)
{
    return governor->last.time + WINDOW;
}

/* One less than a round number, as programs like those too. */
static uint32_t lowered(uint32_t frequency, double load)
{
    uint32_t tens = (uint32_t)(frequency * MIN(AIMED_LOAD / load, 0.5) / 10);
    return MIN(MAX(tens * 10, LOWEST_FREQUENCY + 1) - 1, frequency);
}

uint32_t governor_review(struct governor *governor, struct sampler_effort now)
{
    struct sampler_effort last = governor->last;
    governor->last = now;
    if (last.time == 0)
        return governor->frequency;
    double span = (double)(now.time - last.time);
    double taken = (double)saturating_rise(last.taken, now.taken);
    double lost = (double)saturating_rise(last.lost, now.lost);
    double load = (double)(now.cpu_time - last.cpu_time) / span * (taken + lost) / MAX(taken, 1);
    bool is_flooded = (taken + lost) * SECOND / span >= FEWEST_SAMPLES;
    bool is_strained = is_flooded && (load > MOST_LOAD || lost > taken / 20);
    governor->strained_windows = is_strained ? governor->strained_windows + 1 : 0;
    if (is_strained || (is_flooded && 2 * load > AIMED_LOAD))
        governor->last_effort = now.time;

    uint32_t before = governor->frequency;
    if (governor->strained_windows >= STRAINED_WINDOWS)
        governor->frequency = lowered(before, load);
    else if (now.time - governor->last_effort > CALM_ENOUGH)
        governor->frequency = MIN(2 * before + 1, governor->wanted);
    if (governor->frequency != before)
        *governor =
            (struct governor){governor->wanted, governor->frequency, .last_effort = now.time};
    return governor->frequency;
}
