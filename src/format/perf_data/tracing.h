/* The descriptions of tracepoints that a perf.data file carries. */
#ifndef STACKTOP_FORMAT_PERF_DATA_TRACING_H
#define STACKTOP_FORMAT_PERF_DATA_TRACING_H

#include "base/error.h"
#include "ingest/ingest.h"

struct tracing_format {
    uint64_t id;
    const char *system;
    const char *name;
    const char *text; /* the tracepoint's format file */
};

/* Starts zeroed. */
struct tracing_data {
    VEC(struct tracing_format) formats;
    struct arena storage;
};

/* Adds the formats in a file's tracing data, up to any damage. */
void tracing_read(struct tracing_data *tracing, struct cursor bytes);

/* The format of the tracepoint with this config, valid until the next read, or NULL. */
const struct tracing_format *tracing_find(const struct tracing_data *tracing, uint64_t id);

/* Releases the memory. */
void tracing_free(struct tracing_data *tracing);

#endif
