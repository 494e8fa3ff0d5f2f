#include "profile/query/usage.h"

#include "base/clock.h"
#include "base/sums.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/model/store.h"
#include "profile/model/weight.h"

#include <math.h>

void usage_add(struct usage *sum, const struct usage_record *reading)
{
    sum->span += reading->span;
    sum->user += reading->user;
    sum->kernel += reading->kernel;
    sum->runnable += reading->runnable;
    sum->waiting += usage_waiting(reading);
    sum->threads = MAX(sum->threads, reading->threads);
    sum->resident = reading->resident ? reading->resident : sum->resident;
}

struct usage_shares usage_shares(const struct usage *usage)
{
    uint64_t whole = usage->span;
    return (struct usage_shares){
        .user = units_percent(usage->user, whole),
        .kernel = units_percent(usage->kernel, whole),
        .runnable = units_percent(usage->runnable, whole),
        .waiting = units_percent(usage->waiting, whole),
        .cpu = units_percent(usage->user + usage->kernel, usage->span),
    };
}

struct usage_shares usage_rounded_shares(const struct usage *usage)
{
    struct usage_shares exact = usage_shares(usage);
    return (struct usage_shares){.user = round(exact.user),
                                 .kernel = round(exact.cpu) - round(exact.user),
                                 .runnable = round(exact.runnable),
                                 .waiting = round(exact.waiting),
                                 .cpu = round(exact.cpu)};
}

static struct usage usage_within(const struct profile *profile, struct bounds bounds)
{
    struct reading sum = series_sum(&profile->usage, bounds);
    return (struct usage){
        .span = sum.span,
        .user = sum.values[USAGE_USER],
        .kernel = sum.values[USAGE_KERNEL],
        .runnable = sum.values[USAGE_RUNNABLE],
        .waiting = sum.values[USAGE_WAITING],
        .threads = sum.peak,
        .resident = sum.level,
    };
}

struct usage profile_usage(const struct profile *profile, struct time_range range)
{
    return usage_within(profile, model_bounds(profile, range));
}

void profile_usage_buckets(const struct profile *profile, struct time_range range,
                           struct usage *buckets, size_t count)
{
    uint64_t to = range.to > 0 ? range.to : profile_duration(profile);
    uint64_t length = to > range.from ? to - range.from : 0;
    uint64_t start = profile->origin + range.from;
    for (size_t i = 0; i < count; i++) {
        struct bounds bounds = {start + weight_share(length, i, count),
                                start + weight_share(length, i + 1, count)};
        buckets[i] = usage_within(profile, bounds);
    }
}

/* A start-up or a single step is no growth, so it must show in nearly every part of the range. */
uint64_t profile_memory_growth(const struct profile *profile, struct time_range range)
{
    enum {
        PARTS = 6,
        SMALLEST_SHARE = 50, /* one in so many of what is resident */
    };
    struct usage parts[PARTS];
    uint64_t length = saturating_rise(range.from, range.to);
    if (length < 2 * SECOND)
        return 0;
    profile_usage_buckets(profile, range, parts, PARTS);
    uint64_t last = parts[PARTS - 1].resident;
    uint64_t rise = saturating_rise(parts[0].resident, last);
    size_t rising = 0;
    for (size_t i = 1; i < PARTS; i++)
        rising += saturating_rise(parts[i - 1].resident, parts[i].resident) > rise / PARTS / 4;
    bool keeps_growing = parts[0].resident > 0 && rise > MAX(2 * MIB, last / SMALLEST_SHARE) &&
                         rising >= PARTS - 2 && last > parts[PARTS - 3].resident;
    return keeps_growing ? weight_share(rise, SECOND, length - length / PARTS) : 0;
}

size_t profile_counter_count(const struct profile *profile)
{
    return profile->counters.count;
}

struct counter_sum profile_counter(const struct profile *profile, size_t index,
                                   struct time_range range)
{
    const struct counter_series *counter = &profile->counters.items[index];
    struct reading sum = series_sum(&counter->series, model_bounds(profile, range));
    return (struct counter_sum){counter->name, sum.values[0], sum.span};
}

struct counter_sum profile_counter_named(const struct profile *profile, const char *name,
                                         struct time_range range)
{
    for (size_t i = 0; i < profile->counters.count; i++) {
        if (text_equal(profile->counters.items[i].name, name))
            return profile_counter(profile, i, range);
    }
    return (struct counter_sum){.name = name};
}
