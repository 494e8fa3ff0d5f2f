#include "pipeline/recorder.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <poll.h>

/* Samples are dropped long before this; only definitions can pile up so far. */
#define MOST_BACKLOG (64 * MIB)
#define FILE_FLUSH_INTERVAL (700 * MILLISECOND)
#define PIPE_FLUSH_INTERVAL (200 * MILLISECOND) /* somebody may be watching its far end */

static void *write_stream(void *argument)
{
    struct recorder *recorder = argument;
    struct sink *sink = recording_sink(recorder->writer);
    uint64_t interval = text_equal(recorder->path, "-") ? PIPE_FLUSH_INTERVAL : FILE_FLUSH_INTERVAL;
    uint64_t flush_due = clock_now() + interval / 2;
    struct pollfd inbox = {.fd = channel_data_descriptor(recorder->worker.inbox), .events = POLLIN};
    while (channel_drain(recorder->worker.inbox, sink) == CHANNEL_OPEN) {
        if (clock_now() >= flush_due) {
            if (!sink_flush(sink))
                break;
            flush_due = clock_now() + interval;
        }
        poll(&inbox, 1, clock_timeout_until(flush_due));
    }
    recorder->failed = !recording_close(recorder->writer, &recorder->error);
    recorder->lost_reader = recorder->failed && errno == EPIPE;
    channel_abandon(recorder->worker.inbox);
    return NULL;
}

bool recorder_start(struct recorder *recorder, const char *path, int poller, struct error *error)
{
    recorder->path = path;
    recorder->worker.inbox = channel_new(CHANNEL_DROPS_SAMPLES, error);
    recorder->writer = recorder->worker.inbox ? recording_create(path, error) : NULL;
    if (!recorder->writer)
        return false;
    if (worker_start(&recorder->worker, "writer", write_stream, recorder, poller, error))
        return true;
    recording_close(recorder->writer, &recorder->error);
    return false;
}

void recorder_put(struct recorder *recorder, const struct record *record)
{
    if (!recorder->worker.running || recorder->closed)
        return;
    sink_put(channel_sink(recorder->worker.inbox), record);
    if (channel_backlog(recorder->worker.inbox) > MOST_BACKLOG) {
        recorder->overrun = true;
        recorder_finish(recorder);
    }
}

void recorder_finish(struct recorder *recorder)
{
    if (recorder->worker.running && !recorder->closed)
        channel_close(recorder->worker.inbox, false);
    recorder->closed = true;
}

static bool check_overrun(const struct recorder *recorder, struct error *error)
{
    return !recorder->overrun || FAIL(error,
                                      "the recording to %s fell too far behind and was ended; "
                                      "write to a faster place, or lower -F",
                                      recorder->path);
}

bool recorder_pump(struct recorder *recorder, struct error *error)
{
    if (recorder->worker.running && !sink_flush(channel_sink(recorder->worker.inbox)))
        return recorder_join(recorder, error);
    return check_overrun(recorder, error);
}

bool recorder_join(struct recorder *recorder, struct error *error)
{
    worker_join(&recorder->worker);
    if (recorder->failed)
        *error = recorder->error;
    return !recorder->failed && check_overrun(recorder, error);
}
