/* The events of a perf.data file. Each enters the stream with its first sample. */
#ifndef STACKTOP_FORMAT_PERF_DATA_EVENTS_H
#define STACKTOP_FORMAT_PERF_DATA_EVENTS_H

#include "base/containers/registry.h"
#include "format/perf_data/deferred.h"
#include "format/perf_data/tracing.h"
#include "ingest/ingest.h"

/* Starts with the first three fields set; `hooks` is for the ingest's options. */
struct perf_events {
    struct ingest_hooks hooks;
    struct emitter *emitter;
    struct ingest *ingest;
    VEC(struct perf_event *) all;
    struct registry by_id;
    struct registry readings; /* the last value of each counter that samples carry */
    struct tracing_data tracing;
    struct deferred_chains deferred;
    uint64_t samples;
    uint64_t lost_in_rings;
    uint64_t throttles;
    bool has_partial_maps;
    bool has_started;
};

/* The hooks of a new struct perf_events. */
struct ingest_hooks perf_events_hooks(void);

/* Adds an event from its attributes, of any age and byte order, and its 64-bit ids. */
bool perf_events_add(struct perf_events *events, struct cursor attributes, struct cursor ids,
                     struct error *error);

/* Names the event that has an id or, if none has, the one at `position`. */
void perf_events_name(struct perf_events *events, uint64_t id, size_t position, const char *name);

/* Names the tracepoint with this config, as the oldest pipes do. */
void perf_events_name_tracepoint(struct perf_events *events, uint64_t config, const char *name);

/* Sends what is known only at the end: waiting samples, the default event, totals of losses. */
void perf_events_finish(struct perf_events *events);

/* Releases the memory, but not the ingest. */
void perf_events_free(struct perf_events *events);

#endif
