/*
 * In a large profile, the way from a sample's stack to its cell is three fetches from distant
 * memory, each of which needs the one before. Samples go that way in batches, a step at a time, so
 * that their fetches overlap.
 */
#include "profile/model/feed.h"

void feed_log_sample(struct profile_feed *feed, const struct event_record *event,
                     const struct sample_record *sample)
{
    struct sample_batch *batch = &feed->batch;
    struct amount amount = {sample->weight, sample->count};
    __builtin_prefetch(&feed->stacks.items[sample->stack]);
    batch->cells[batch->count] =
        (struct cell){sample->stack, feed_own_thread(feed, sample->thread), event->id, amount};
    batch->samples[batch->count++] = (struct logged_sample){
        .cpu_plus_one = sample->cpu_plus_one,
        .time = sample->time,
        .amount = amount,
        .is_interval =
            event->kind == EVENT_WAIT && sample->weight > 0 && sample->weight <= sample->time,
        .detail = sample->detail && *sample->detail ? sample->detail : NULL,
    };
    /* A detail's text lasts no longer than its record. */
    if (batch->count == FEED_BATCH_SAMPLES || batch->samples[batch->count - 1].detail)
        feed_settle(feed);
}

void feed_settle(struct profile_feed *feed)
{
    struct sample_batch *batch = &feed->batch;
    struct detail *detail = &feed->profile->detail;
    for (size_t i = 0; i < batch->count; i++)
        batch->cells[i].stack = feed_own_stack(feed, batch->cells[i].stack);
    cells_prefetch(&detail->cells, batch->cells, batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        batch->samples[i].cell = cells_add(&detail->cells, &batch->cells[i]);
        sample_log_add(&detail->log, &batch->samples[i]);
    }
    batch->count = 0;
}

void model_settle(struct profile *profile)
{
    VEC_EACH (feed, &profile->feeds)
        feed_settle(*feed);
}
