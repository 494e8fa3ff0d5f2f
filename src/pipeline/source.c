#include "pipeline/source.h"

static bool read_file(struct source *source, struct sink *sink)
{
    const struct format *format = format_detect(source->input, source->options, &source->error);
    atomic_store(&source->is_recording, format == &recording_format);
    return format && format_read(format, source->input, source->options, sink, &source->error);
}

static void *produce(void *argument)
{
    struct source *source = argument;
    struct sink *sink = channel_sink(source->worker.outbox);
    source->failed = source->sampler ? !sampler_run(source->sampler, sink, &source->error)
                                     : !read_file(source, sink);
    channel_close(source->worker.outbox, true);
    return NULL;
}

bool source_start(struct source *source, int poller, struct error *error)
{
    source->worker.outbox =
        channel_new(source->sampler ? CHANNEL_DROPS_SAMPLES : CHANNEL_WAITS, error);
    return source->worker.outbox &&
           worker_start(&source->worker, source->sampler ? "sampler" : "reader", produce, source,
                        poller, error);
}

void source_stop(struct source *source)
{
    if (!source->worker.running)
        return;
    source->stopped = true;
    if (source->sampler)
        sampler_ask(source->sampler, &(struct sampler_request){.kind = REQUEST_STOP});
    else
        input_cancel(source->input);
}

bool source_join(struct source *source, struct error *error)
{
    /* A reader whose input we cut short may well complain of that. */
    bool was_cut = source->stopped && source->input;
    source_stop(source);
    worker_join(&source->worker);
    if (!source->failed || was_cut)
        return true;
    *error = source->error;
    return false;
}
