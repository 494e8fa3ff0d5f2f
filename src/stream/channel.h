/* Records from one thread to another: the codec on both ends of a ring. */
#ifndef STACKTOP_STREAM_CHANNEL_H
#define STACKTOP_STREAM_CHANNEL_H

#include "base/error.h"
#include "stream/record.h"

struct channel;

/* What the producer does when the consumer falls behind. */
enum channel_policy {
    CHANNEL_WAITS,         /* blocks */
    CHANNEL_DROPS_SAMPLES, /* queues up to a limit, then turns samples into RECORD_LOST */
};

enum channel_state {
    CHANNEL_OPEN,
    CHANNEL_FINISHED, /* closed, and every record was delivered */
    CHANNEL_REFUSED,  /* the consumer's sink refused a record; the channel is now abandoned */
};

/* NULL if no descriptors are left. */
struct channel *channel_new(enum channel_policy policy, struct error *error);

/* Releases a channel that neither thread uses any more, and what is still in it. Accepts NULL. */
void channel_free(struct channel *channel);

/* Producer: where to put records. It refuses them once the channel is abandoned. */
struct sink *channel_sink(struct channel *channel);

/* Producer: the bytes that wait for room in the ring. */
size_t channel_backlog(const struct channel *channel);

/* Producer: signalled when a flush may get further, and when the channel is abandoned. */
int channel_room_descriptor(const struct channel *channel);

/* Producer, of a channel that waits: flushes, and says how much of its work is now done. */
void channel_report_progress(struct channel *channel, uint64_t progress);

/* Producer: ends the stream. Without `wait`, later flushes must deliver what is queued. */
void channel_close(struct channel *channel, bool wait);

/* Consumer: readable while channel_drain() has something to do. */
int channel_data_descriptor(const struct channel *channel);

/* Consumer: hands one batch of waiting records, if any, to `sink`. Never blocks. */
enum channel_state channel_drain(struct channel *channel, struct sink *sink);

/* Consumer: a reported progress, never ahead of the records that have been drained. */
uint64_t channel_progress(const struct channel *channel);

/* Consumer: says that nothing more will be read, and frees a waiting producer. */
void channel_abandon(struct channel *channel);

#endif
