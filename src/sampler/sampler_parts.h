/* The inside of a sampler, shared by the file that sets it up and the one that runs it. */
#ifndef STACKTOP_SAMPLER_SAMPLER_PARTS_H
#define STACKTOP_SAMPLER_SAMPLER_PARTS_H

#include "base/containers/ring.h"
#include "collect/calls/tracer.h"
#include "collect/counters/counter_live.h"
#include "collect/cpu/sampling.h"
#include "collect/usage/usage.h"
#include "collect/waits/wait_watch.h"
#include "sampler/launch.h"
#include "sampler/sampler.h"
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
