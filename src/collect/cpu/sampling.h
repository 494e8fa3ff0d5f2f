/* The events that -e, -F and -c ask for, and the change of their frequency. */
#ifndef STACKTOP_COLLECT_CPU_SAMPLING_H
#define STACKTOP_COLLECT_CPU_SAMPLING_H

#include "perf/event_set.h"
#include "perf/events/spec.h"

/* The topic of the notice that says why time in the kernel is not sampled. */
#define TOPIC_KERNEL_TIME "kernel-time"

struct sampled_event {
    event_id id;
    bool is_paced;                      /* follows the frequency */
    bool is_in_paced_set;               /* it or its group does */
    struct tracepoint_handler *handler; /* or NULL */
};

/* Starts zeroed. */
struct sampling {
    struct event_list specs;
    struct sampled_event *events; /* one for each spec */
    struct attachment *attachment;
    struct event_set *paced; /* replaced when the frequency changes */
    struct event_set *fixed; /* events that sample every occurrence, or at a rate of their own */
    bool leads_stream;       /* the first event is the default one */
    uint32_t frequency;
    uint32_t burst_dump_bytes; /* for events that sample each occurrence; 0 for the usual size */
    uint64_t period;           /* wins over the frequency */
};

/* Reads the events and checks the rate, before anything is launched. */
bool sampling_plan(struct sampling *sampling, const struct capture_config *config,
                   struct error *error);

/* Opens and enables the events, and defines them in the stream. */
bool sampling_open(struct sampling *sampling, struct attachment *attachment,
                   const struct capture_config *config, struct error *error);

/* Changes the frequency. On failure the old one stays. */
bool sampling_set_frequency(struct sampling *sampling, uint32_t frequency, struct error *error);

/* The first event that measures CPU time, or 0. */
event_id sampling_clock_event(const struct sampling *sampling);

/* Stops the events. What they have written still arrives. */
void sampling_stop(struct sampling *sampling);

/* Delivers the last samples and releases everything. */
void sampling_close(struct sampling *sampling);

/* Whether a planned event samples each occurrence, as watchpoints and tracepoints do. */
bool sampling_expects_bursts(const struct sampling *sampling);

#endif
