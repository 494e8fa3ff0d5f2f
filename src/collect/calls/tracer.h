/*
 * Exact counts of function calls and system calls, inside the sampler. They go into the stream as
 * RECORD_CALLS, RECORD_CALL, and samples of the events that RECORD_CALLS names as its callers.
 */
#ifndef STACKTOP_COLLECT_CALLS_TRACER_H
#define STACKTOP_COLLECT_CALLS_TRACER_H

#include "perf/attachment.h"

struct tracer;

/* Starts counting system calls if `config`, which is borrowed, says so. NULL on failure. */
struct tracer *tracer_open(struct attachment *attachment, const struct capture_config *config,
                           struct error *error);

/* Probes the functions of the config. A command must be loaded by now: see launch_load(). */
bool tracer_probe_configured(struct tracer *tracer, struct error *error);

/* Probes the functions that `text` matches, or removes the probes that the same text put there. */
bool tracer_toggle_probe(struct tracer *tracer, const char *text, struct error *error);

/* Starts or stops counting system calls. */
bool tracer_toggle_system_calls(struct tracer *tracer, struct error *error);

/* Call it after a drain, a few times a second: reports, and removes probes that fire too fast. */
void tracer_tick(struct tracer *tracer, uint64_t now);

/* Removes every probe, reports what is left and releases everything. Accepts NULL. */
void tracer_close(struct tracer *tracer);

#endif
