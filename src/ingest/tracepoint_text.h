/* Emits a tracepoint's samples with their fields as text, through libtraceevent if it is there. */
#ifndef STACKTOP_INGEST_TRACEPOINT_TEXT_H
#define STACKTOP_INGEST_TRACEPOINT_TEXT_H

#include "ingest/ingest.h"

struct tracepoint_handler;

/*
 * A handler for samples with PERF_SAMPLE_RAW. `format` is the running kernel's format file of the
 * tracepoint. Each sample weighs `fixed_period`, or its own period if that is 0.
 */
struct tracepoint_handler *tracepoint_handler_new(struct ingest *ingest, event_id event,
                                                  const char *format, uint64_t fixed_period);

/* Whether it can print samples from a file, as ingest/tracepoint_vetting.h judges. */
bool tracepoint_handler_is_safe(const struct tracepoint_handler *handler);

/* What to give ingest_add_event(). */
struct ingest_handler *tracepoint_handler_base(struct tracepoint_handler *handler);

/* Releases a handler. Accepts NULL. */
void tracepoint_handler_free(struct tracepoint_handler *handler);

#endif
