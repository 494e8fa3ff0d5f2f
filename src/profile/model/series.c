#include "profile/model/series.h"

#include "base/containers/bisect.h"
#include "profile/model/weight.h"

enum {
    MOST_READINGS = 4096
};

static void accumulate(struct reading *sum, const struct reading *more)
{
    sum->time = more->time;
    sum->span += more->span;
    sum->peak = MAX(sum->peak, more->peak);
    sum->level = more->level ? more->level : sum->level;
    for (size_t i = 0; i < SERIES_VALUES; i++)
        sum->values[i] += more->values[i];
}

/* Merges the older half into even steps of time, so that no part of the past is starved. */
static void thin_out(struct series *series)
{
    struct reading *readings = series->readings.items;
    size_t old = series->readings.count / 2;
    uint64_t start = readings[0].time;
    uint64_t step = (readings[old].time - start) / (old / 2) + 1;
    size_t kept = 1;
    for (size_t i = 1; i < series->readings.count; i++) {
        struct reading *last = &readings[kept - 1];
        if (i < old && (readings[i].time - start) / step == (last->time - start) / step)
            accumulate(last, &readings[i]);
        else
            readings[kept++] = readings[i];
    }
    series->readings.count = kept;
}

bool series_add(struct series *series, struct reading reading)
{
    uint64_t sum;
    bool overflows = __builtin_add_overflow(series->sum, reading.span, &sum);
    for (size_t i = 0; i < SERIES_VALUES; i++)
        overflows |= __builtin_add_overflow(sum, reading.values[i], &sum);
    if (overflows)
        return false;
    series->sum = sum;
    if (series->readings.count >= MOST_READINGS)
        thin_out(series);
    if (series->readings.count > 0)
        reading.time = MAX(reading.time, VEC_LAST(&series->readings).time);
    VEC_PUSH(&series->readings, reading);
    return true;
}

bool reading_within(const struct reading *reading, struct bounds bounds, struct reading *part)
{
    *part = *reading;
    uint64_t length = MIN(reading->span, reading->time);
    if (length == 0)
        return reading->time >= bounds.from && reading->time < bounds.to;
    uint64_t from = MAX(reading->time - length, bounds.from);
    uint64_t to = MIN(reading->time, bounds.to);
    if (to <= from)
        return false;
    if (to - from < length) {
        part->time = to;
        part->span = weight_share(reading->span, to - from, length);
        for (size_t i = 0; i < SERIES_VALUES; i++)
            part->values[i] = weight_share(reading->values[i], to - from, length);
    }
    return true;
}

static size_t first_at_or_after(const struct series *series, uint64_t time)
{
    return time > 0 ? VEC_BISECT(&series->readings, time, time - 1) : 0;
}

struct reading series_sum(const struct series *series, struct bounds bounds)
{
    struct reading sum = {0};
    for (size_t i = first_at_or_after(series, bounds.from); i < series->readings.count; i++) {
        struct reading part;
        if (reading_within(&series->readings.items[i], bounds, &part))
            accumulate(&sum, &part);
        else if (series->readings.items[i].time >= bounds.to)
            break;
    }
    return sum;
}

size_t series_bytes(const struct series *series)
{
    return series->readings.capacity * sizeof(struct reading);
}

void series_free(struct series *series)
{
    VEC_FREE(&series->readings);
}
