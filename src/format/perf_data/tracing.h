/* The descriptions of tracepoints that a perf.data file carries, and their samples as text. */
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

struct tracing_printer;

/*
 * libtraceevent trusts what it is given, so it gets only formats that the running kernel has too,
 * and that no sample can abuse. The others are printed field by field.
 */
struct tracing_printer *tracing_printer_new(const struct tracing_format *format,
                                            struct ingest *ingest, event_id event);

/* Emits a sample with its fields as the detail. */
void tracing_printer_emit(struct tracing_printer *printer, const struct perf_record *record,
                          uint64_t weight);

/* Releases a printer. Accepts NULL. */
void tracing_printer_free(struct tracing_printer *printer);

#endif
