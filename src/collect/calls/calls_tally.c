#include "collect/calls/calls_tally.h"

void call_tally_time(struct call_tally *tally, uint64_t duration, uint64_t recursive)
{
    histogram_add(&tally->latencies, histogram_bucket(duration), 1);
    tally->total += duration - MIN(recursive, duration);
    tally->longest = MAX(tally->longest, duration);
}

void call_tally_fail(struct call_tally *tally, uint32_t number)
{
    VEC_EACH (error, &tally->errors) {
        if (error->key == number) {
            error->count++;
            return;
        }
    }
    VEC_PUSH(&tally->errors, (struct tally){.key = number, .count = 1});
}

void call_tally_send(struct call_tally *tally, struct emitter *emitter, uint64_t time)
{
    if (tally->was_sent && tally->sent_flags == tally->flags && tally->count == 0 &&
        tally->latencies.count == 0)
        return;
    VEC(struct tally) used = {0};
    for (uint32_t bucket = 0; bucket < tally->latencies.buckets.count; bucket++)
        if (tally->latencies.buckets.items[bucket] > 0)
            VEC_PUSH(&used, (struct tally){bucket, tally->latencies.buckets.items[bucket]});
    struct calls_record calls = {.name = tally->name,
                                 .flags = tally->flags,
                                 .callers = tally->callers,
                                 .time = time,
                                 .count = tally->count,
                                 .total = tally->total,
                                 .longest = tally->longest,
                                 .latencies = {used.items, (uint32_t)used.count},
                                 .errors = {tally->errors.items, (uint32_t)tally->errors.count}};
    emit_record(emitter, &(struct record){.kind = RECORD_CALLS, .calls = calls});
    VEC_FREE(&used);
    histogram_free(&tally->latencies);
    tally->count = tally->total = tally->longest = 0;
    tally->errors.count = 0;
    tally->was_sent = true;
    tally->sent_flags = tally->flags;
}

void call_tally_free(struct call_tally *tally)
{
    free(tally->name);
    histogram_free(&tally->latencies);
    VEC_FREE(&tally->errors);
}
