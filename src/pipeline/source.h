/* The thread that produces a stream: our sampler, or the reader of one file. */
#ifndef STACKTOP_PIPELINE_SOURCE_H
#define STACKTOP_PIPELINE_SOURCE_H

#include "format/format.h"
#include "pipeline/worker.h"
#include "sampler/sampler.h"

#include <stdatomic.h>

/* Starts zeroed, apart from either `sampler`, or `input` and `options`. It owns none of them. */
struct source {
    struct sampler *sampler;
    struct input *input;
    const struct read_options *options;

    struct worker worker;     /* its outbox is the stream */
    atomic_bool is_recording; /* the input is one of ours; set before the first record */
    bool stopped;             /* by source_stop() */
    bool failed;              /* these two belong to the thread until it is joined */
    struct error error;
};

/* Starts the thread. */
bool source_start(struct source *source, int poller, struct error *error);

/* Asks the thread to send what it has and end. */
void source_stop(struct source *source);

/* Stops the thread and waits for it. False if it had failed of its own accord. */
bool source_join(struct source *source, struct error *error);

#endif
