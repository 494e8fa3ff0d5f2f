/*
 * Merges the old samples of each cell within steps of time, which double until the log fits. A
 * merged sample takes the time of one of its parts, drawn by weight, so a range that cuts through
 * a step still gets its fair share on average.
 */
#include "profile/model/model_internal.h"

#include "base/clock.h"

#define FIRST_STEP (16 * MILLISECOND)

struct merged {
    cell_id cell;
    bool only_intervals;
    struct amount amount;
    uint64_t time;
    uint64_t start; /* of the earliest part */
    uint64_t end;
};

struct merger {
    uint64_t step;
    uint64_t origin;
    uint64_t wall_since;
    uint64_t slot; /* the step whose samples are held */
    VEC(struct merged) held;
    uint32_t *number_of_cell; /* in `held`, plus 1 */
    struct sample_log out;
};

static int compare_times(const void *first, const void *second)
{
    const struct merged *a = first;
    const struct merged *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->cell, b->cell);
}

/* Waits that fill most of their stretch of time stay an interval. */
static void flush(struct merger *merger)
{
    VEC_SORT(&merger->held, compare_times);
    VEC_EACH (merged, &merger->held) {
        uint64_t stretch = merged->end - merged->start;
        bool is_interval = merged->only_intervals && merged->amount.weight <= stretch &&
                           merged->amount.weight > stretch / 2;
        struct logged_sample sample = {
            .cell = merged->cell,
            .time = is_interval ? merged->end : merged->time,
            .amount = merged->amount,
            .is_interval = is_interval,
        };
        sample_log_add(&merger->out, &sample);
        merger->number_of_cell[merged->cell] = 0;
    }
    merger->held.count = 0;
}

static void take(struct merger *merger, const struct logged_sample *sample)
{
    uint64_t moment = sample->time - sample->is_interval;
    /* No step crosses the start of wall time, which must stay exact. */
    uint64_t slot =
        (moment - MIN(moment, merger->origin)) / merger->step * 2 + (moment >= merger->wall_since);
    if (slot != merger->slot)
        flush(merger);
    merger->slot = slot;
    uint32_t *number = &merger->number_of_cell[sample->cell];
    if (*number == 0) {
        VEC_PUSH(&merger->held,
                 (struct merged){sample->cell, true, .time = moment, .start = moment});
        *number = (uint32_t)merger->held.count;
    }
    struct merged *merged = &merger->held.items[*number - 1];
    amount_add(&merged->amount, sample->amount);
    if (sample->amount.weight > 0 &&
        hash_pair(moment, merger->step) % merged->amount.weight < sample->amount.weight)
        merged->time = moment;
    merged->only_intervals &= sample->is_interval;
    merged->start =
        MIN(merged->start, sample->is_interval ? sample->time - sample->amount.weight : moment);
    merged->end = MAX(merged->end, sample->time);
}

/* Replaces the merger's output with the first chunks of `log`, whose memory it releases. */
static void merge(struct merger *merger, struct sample_log *log, size_t chunk_count)
{
    merger->out = (struct sample_log){0};
    for (size_t i = 0; i < chunk_count; i++) {
        for (struct log_reader reader = log_read(&log->chunks.items[i]); log_next(&reader);)
            take(merger, &reader.sample);
        buffer_free(&log->chunks.items[i].bytes);
    }
    flush(merger);
}

void cap_merge_old_samples(struct profile *profile, size_t budget)
{
    struct sample_log *log = &profile->detail.log;
    size_t old_chunks = log->chunks.count;
    for (size_t kept = 0; old_chunks > 0; old_chunks--) {
        kept += log->chunks.items[old_chunks - 1].bytes.size;
        if (kept > budget / 2)
            break;
    }
    if (old_chunks == 0)
        return;
    struct cap *cap = &profile->cap;
    cap->merged_until = MAX(cap->merged_until, log->chunks.items[old_chunks - 1].latest);
    struct merger merger = {
        .step = MAX(cap->time_step, FIRST_STEP),
        .origin = profile->origin,
        .wall_since = profile_event(profile, profile->wall)->since,
        .number_of_cell = xcalloc(profile->detail.cells.cells.count, sizeof(uint32_t)),
    };
    merge(&merger, log, old_chunks);
    while (merger.out.bytes > budget / 2 && merger.step <= profile_duration(profile)) {
        struct sample_log finer = merger.out;
        merger.step *= 2;
        merge(&merger, &finer, finer.chunks.count);
        sample_log_free(&finer);
    }
    for (size_t i = old_chunks; i < log->chunks.count; i++) {
        for (struct log_reader reader = log_read(&log->chunks.items[i]); log_next(&reader);)
            sample_log_add(&merger.out, &reader.sample);
    }
    sample_log_free(log);
    *log = merger.out;
    cap->time_step = profile->origin > 0 ? merger.step : 0;
    VEC_FREE(&merger.held);
    free(merger.number_of_cell);
}
