#include "stream/channel.h"

#include "base/containers/ring.h"
#include "stream/codec.h"

#include <poll.h>
#include <stdatomic.h>

enum {
    RING_BYTES = 256 * 1024,
    BATCH_BYTES = 32 * 1024,
    MOST_BACKLOG_BYTES = 4 * 1024 * 1024, /* some 250,000 samples */
};

struct channel {
    struct ring *ring;
    atomic_uint_fast64_t reported_progress;

    /* The producer's side. */
    struct sink sink;
    enum channel_policy policy;
    struct codec encoder;
    struct buffer outgoing;
    size_t sent;      /* of `outgoing` */
    size_t unflushed; /* bytes encoded since the last flush */
    VEC(struct lost_record) dropped;
    bool closing;

    /* The consumer's side. */
    struct codec decoder;
    struct buffer incoming;
    uint64_t progress;
};

size_t channel_backlog(const struct channel *channel)
{
    return channel->outgoing.size - channel->sent;
}

static void count_dropped(struct channel *channel, const struct sample_record *sample)
{
    size_t at = 0;
    while (at < channel->dropped.count && channel->dropped.items[at].event != sample->event)
        at++;
    VEC_EXTEND(&channel->dropped, at + 1);
    struct lost_record *lost = &channel->dropped.items[at];
    *lost = (struct lost_record){sample->event, LOST_IN_PROFILER, sample->time,
                                 lost->count + MAX(sample->count, 1)};
}

static void report_dropped(struct channel *channel)
{
    VEC_EACH (lost, &channel->dropped)
        codec_encode(&channel->encoder, &(struct record){.kind = RECORD_LOST, .lost = *lost},
                     &channel->outgoing);
    channel->dropped.count = 0;
}

static void send_what_fits(struct channel *channel)
{
    if (channel_backlog(channel) == 0)
        return;
    channel->sent += ring_write(channel->ring, channel->outgoing.bytes + channel->sent,
                                channel_backlog(channel));
    if (channel->sent >= channel_backlog(channel)) {
        buffer_consume(&channel->outgoing, channel->sent);
        channel->sent = 0;
    }
}

static bool flush(struct sink *sink)
{
    struct channel *channel = CONTAINER_OF(sink, struct channel, sink);
    channel->unflushed = 0;
    if (channel->closing || channel_backlog(channel) < MOST_BACKLOG_BYTES)
        report_dropped(channel);
    send_what_fits(channel);
    while (channel->policy == CHANNEL_WAITS && channel_backlog(channel) > 0 &&
           !ring_is_abandoned(channel->ring)) {
        poll(&(struct pollfd){.fd = ring_room_descriptor(channel->ring), .events = POLLIN}, 1, -1);
        send_what_fits(channel);
    }
    if (channel->closing && channel_backlog(channel) == 0)
        ring_close(channel->ring);
    return !ring_is_abandoned(channel->ring);
}

static bool put(struct sink *sink, const struct record *record)
{
    struct channel *channel = CONTAINER_OF(sink, struct channel, sink);
    if (ring_is_abandoned(channel->ring)) {
        record_close_descriptors(record);
        return false;
    }
    if (record->kind == RECORD_SAMPLE && channel->policy == CHANNEL_DROPS_SAMPLES &&
        channel_backlog(channel) >= MOST_BACKLOG_BYTES) {
        count_dropped(channel, &record->sample);
        return true;
    }
    size_t before = channel->outgoing.size;
    codec_encode(&channel->encoder, record, &channel->outgoing);
    channel->unflushed += channel->outgoing.size - before;
    return channel->unflushed < BATCH_BYTES || flush(sink);
}

struct channel *channel_new(enum channel_policy policy, struct error *error)
{
    struct ring *ring = ring_new(RING_BYTES, error);
    if (!ring)
        return NULL;
    struct channel *channel = xmalloc(sizeof *channel);
    *channel = (struct channel){
        .ring = ring,
        .sink = {put, flush},
        .policy = policy,
        .encoder.in_process = true,
        .decoder.in_process = true,
    };
    return channel;
}

struct sink *channel_sink(struct channel *channel)
{
    return &channel->sink;
}

int channel_room_descriptor(const struct channel *channel)
{
    return ring_room_descriptor(channel->ring);
}

void channel_report_progress(struct channel *channel, uint64_t progress)
{
    flush(&channel->sink);
    if (atomic_exchange(&channel->reported_progress, progress) != progress)
        ring_wake_consumer(channel->ring);
}

void channel_close(struct channel *channel, bool wait)
{
    channel->closing = true;
    if (wait)
        channel->policy = CHANNEL_WAITS;
    flush(&channel->sink);
}

int channel_data_descriptor(const struct channel *channel)
{
    return ring_data_descriptor(channel->ring);
}

static void receive(struct channel *channel, size_t most)
{
    channel->incoming.size +=
        ring_read(channel->ring, buffer_reserve(&channel->incoming, most), most);
}

static bool deliver(struct channel *channel, struct sink *sink)
{
    struct cursor in = cursor_over(channel->incoming.bytes, channel->incoming.size);
    struct record record;
    enum decode_result result = DECODE_RECORD;
    bool accepted = true;
    while (accepted && (result = codec_decode(&channel->decoder, &in, &record)) == DECODE_RECORD)
        accepted = sink_put(sink, &record);
    buffer_consume(&channel->incoming, channel->incoming.size - in.left);
    return result == DECODE_NEEDS_MORE;
}

enum channel_state channel_drain(struct channel *channel, struct sink *sink)
{
    receive(channel, (size_t)2 * BATCH_BYTES);
    /* In this order: a report that comes after the load also wakes us again. */
    uint64_t reported = atomic_load(&channel->reported_progress);
    if (ring_is_empty(channel->ring))
        channel->progress = reported;
    if (!deliver(channel, sink)) {
        channel_abandon(channel);
        return CHANNEL_REFUSED;
    }
    return ring_is_finished(channel->ring) ? CHANNEL_FINISHED : CHANNEL_OPEN;
}

uint64_t channel_progress(const struct channel *channel)
{
    return channel->progress;
}

void channel_abandon(struct channel *channel)
{
    ring_abandon(channel->ring);
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    /* Undelivered records may carry descriptors. */
    receive(channel, RING_BYTES);
    buffer_consume(&channel->outgoing, channel->sent);
    buffer_add(&channel->incoming, channel->outgoing.bytes, channel->outgoing.size);
    deliver(channel, &(struct sink){.put = sink_discard});

    ring_free(channel->ring);
    codec_free(&channel->encoder);
    codec_free(&channel->decoder);
    buffer_free(&channel->outgoing);
    buffer_free(&channel->incoming);
    VEC_FREE(&channel->dropped);
    free(channel);
}
