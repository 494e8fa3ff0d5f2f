/* The inside of a sampler, shared by the file that sets it up and the one that runs it. */
#ifndef STACKTOP_CAPTURE_SAMPLER_PARTS_H
#define STACKTOP_CAPTURE_SAMPLER_PARTS_H

#include "base/containers/ring.h"
#include "capture/counter_live.h"
#include "capture/launch.h"
#include "capture/sampler.h"
#include "capture/sampling.h"
#include "capture/tracer.h"
#include "capture/usage.h"
#include "capture/wait_watch.h"
#include "stream/codec.h"

/* Keeps the records of the set-up until there is a sink for them. */
struct early_records {
    struct sink sink;
    struct codec codec;
    struct buffer bytes;
};

struct sampler {
    struct capture_config config;
    struct ring *requests;
    struct early_records early;
    struct emitter emitter;

    struct launch launch; /* its pid is 0 if there is no command */
    bool is_loaded;       /* the command has exec'd, and is stopped */
    struct target target;
    struct attachment attachment;
    struct sampling sampling;
    struct tracer *tracer;
    struct wait_watch *waits;
    struct usage_meter *usage;
    struct live_counters *counters;
};

/* Sends the early records to `sink`, and all later ones straight there. */
void sampler_connect(struct sampler *sampler, struct sink *sink);

/* Closes every event, delivering its last records. */
void sampler_detach(struct sampler *sampler);

#endif
