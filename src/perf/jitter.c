#include "perf/jitter.h"

#include "base/bounds.h"
#include "base/clock.h"

#include <sched.h>
#include <sys/ioctl.h>

/* A period that happens to suit the target spoils one block, and each block costs a wake-up. */
enum {
    USUAL_BLOCK = 16, /* samples */
    SMALLEST_BLOCK = 10,
    LARGEST_EXCESS = 64, /* periods */
    BUSY_COPY = 128,     /* samples */
    REMEMBERED_COPIES = 4096,
};
#define SHORTEST_BLOCK (4 * MILLISECOND)
#define SHORTEST_SLEEP (15 * MILLISECOND)

/* How far a period lies from the mean, as a part of it. Never 0, as loops like round numbers too.
 */
struct spread {
    double least;
    double most;
};

/* A range one period wide makes every phase of a loop equally likely for the next sample. */
static const struct spread wide = {0.06, 0.5};
/* New threads copy the period and keep it, so the first one stays near the mean. */
static const struct spread narrow = {0.01, 0.03};

static uint64_t next_random(struct jitter *jitter)
{
    return hash_pair(++jitter->seed, jitter->mean);
}

static uint64_t draw_period(struct jitter *jitter, struct spread spread, bool is_longer)
{
    double chance = (double)(next_random(jitter) >> 32) / UINT32_MAX;
    double part = spread.least + chance * (spread.most - spread.least);
    uint64_t room = 2 * (jitter->mean - MIN(jitter->shortest, jitter->mean));
    uint64_t step = (uint64_t)(part * (double)MIN(jitter->mean, room));
    return is_longer ? jitter->mean + step : jitter->mean - step;
}

/* The kernel starts the timer afresh. It takes nanoseconds even if it was given a frequency. */
static bool set_period(struct jitter_timer *timer, uint64_t period)
{
    if (ioctl(timer->descriptor, PERF_EVENT_IOC_PERIOD, &period) != 0)
        return false;
    timer->earlier_period = timer->period;
    timer->period = period;
    return true;
}

void jitter_add(struct jitter *jitter, int descriptor, int cpu, uint64_t id)
{
    struct jitter_timer timer = {.descriptor = descriptor, .cpu = cpu, .period = jitter->mean};
    set_period(&timer, draw_period(jitter, narrow, next_random(jitter) & 1));
    VEC_PUSH(&jitter->timers, timer);
    map_put(&jitter->timer_of_id, id, 0, (uint32_t)jitter->timers.count);
}

static void count_inherited(struct jitter *jitter, uint32_t tid)
{
    if (jitter->inherited.count >= REMEMBERED_COPIES)
        map_clear(&jitter->inherited);
    uint32_t samples = map_get(&jitter->inherited, tid, 0) + 1;
    map_put(&jitter->inherited, tid, 0, MIN(samples, BUSY_COPY));
    jitter->has_busy_copy |= samples >= BUSY_COPY;
}

/* The kernel goes on reporting an event's first period, so only a copy's can be believed. */
uint64_t jitter_weigh(struct jitter *jitter, const struct perf_record *record)
{
    uint32_t number = map_get(&jitter->timer_of_id, record->own_id, 0);
    if (!number) {
        count_inherited(jitter, record->tid);
        return record->sample.period;
    }
    struct jitter_timer *timer = &jitter->timers.items[number - 1];
    if (record->time < timer->changed)
        return timer->earlier_period;
    if (!timer->is_active)
        VEC_PUSH(&jitter->active, number - 1);
    timer->is_active = true;
    if (timer->samples++ == 0)
        timer->first_sample = record->time;
    timer->last_sample = record->time;
    uint64_t weight = timer->period + timer->credit;
    timer->credit = 0;
    int64_t limit = (int64_t)(LARGEST_EXCESS * jitter->mean);
    int64_t excess = jitter->excess + (int64_t)weight - (int64_t)jitter->mean;
    jitter->excess = MAX(-limit, MIN(excess, limit));
    return weight;
}

/* The part of the time in which the timer yields samples. It has had at least two. */
static double duty_of(const struct jitter_timer *timer)
{
    double sampled = (double)timer->period * (timer->samples - 1);
    return sampled / MAX((double)(timer->last_sample - timer->first_sample), sampled);
}

/* The target's time since the timer last fired. On our own CPU it has not run since we woke. */
static uint64_t time_cut_off(const struct jitter *jitter, const struct jitter_timer *timer,
                             uint64_t period, double duty, uint64_t woken)
{
    uint64_t since = timer->changed - MIN(timer->last_sample, timer->changed);
    uint64_t ours = timer->cpu == sched_getcpu() ? MIN(timer->changed - woken, since) : 0;
    if (!jitter->never_pauses)
        return (uint64_t)(duty * (double)(since - ours)) % period;
    since %= period;
    return (uint64_t)(duty * (double)(since - MIN(ours, since)));
}

/* Returns how long the timer will take to complete its block. */
static uint64_t redraw_if_due(struct jitter *jitter, struct jitter_timer *timer, uint64_t woken)
{
    if (timer->samples < 2)
        return UINT64_MAX;
    double duty = duty_of(timer);
    if (timer->samples >= SMALLEST_BLOCK && woken - timer->first_sample >= SHORTEST_BLOCK &&
        set_period(timer, draw_period(jitter, wide, jitter->excess < 0))) {
        timer->changed = clock_now();
        timer->credit = time_cut_off(jitter, timer, timer->earlier_period, duty, woken);
        timer->samples = 0;
    }
    uint32_t left = USUAL_BLOCK - MIN(timer->samples, USUAL_BLOCK);
    return (uint64_t)((double)(left * timer->period) / duty);
}

uint64_t jitter_redraw(struct jitter *jitter, uint64_t woken)
{
    uint64_t sleep = UINT64_MAX;
    VEC_EACH (position, &jitter->active) {
        struct jitter_timer *timer = &jitter->timers.items[*position];
        uint64_t needed = redraw_if_due(jitter, timer, woken);
        sleep = MIN(sleep, needed);
        timer->is_active = false;
    }
    jitter->active.count = 0;
    return sleep == UINT64_MAX ? sleep : woken + MAX(sleep, SHORTEST_SLEEP);
}

void jitter_free(struct jitter *jitter)
{
    VEC_FREE(&jitter->timers);
    VEC_FREE(&jitter->active);
    map_free(&jitter->timer_of_id);
    map_free(&jitter->inherited);
}
