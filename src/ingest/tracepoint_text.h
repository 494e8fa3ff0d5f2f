/*
 * Emits a tracepoint's samples with their fields as text: "pid=7 state=1(S)". Neither the format
 * nor the samples are trusted, since both may come from a file.
 */
#ifndef STACKTOP_INGEST_TRACEPOINT_TEXT_H
#define STACKTOP_INGEST_TRACEPOINT_TEXT_H

#include "base/span.h"
#include "ingest/ingest.h"

struct tracepoint_handler;

/* What follows `label` in the text of a format file, up to the byte `end`. */
struct span tracepoint_value(struct span text, const char *label, char end);

/*
 * A handler for samples with PERF_SAMPLE_RAW. `format` is the tracepoint's format file. Each
 * sample weighs `fixed_period`, or its own period if that is 0.
 */
struct tracepoint_handler *tracepoint_handler_new(struct ingest *ingest, event_id event,
                                                  const char *format, uint64_t fixed_period);

/* Emits a sample that has been given its weight elsewhere. */
void tracepoint_handler_emit(struct tracepoint_handler *handler, const struct perf_record *record,
                             uint64_t weight);

/* What to give ingest_add_event(). */
struct ingest_handler *tracepoint_handler_base(struct tracepoint_handler *handler);

/* Releases a handler. Accepts NULL. */
void tracepoint_handler_free(struct tracepoint_handler *handler);

#endif
