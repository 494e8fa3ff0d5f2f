/*
 * The BPF program on our clocks. It drops the ticks of other tasks inside the kernel, and hands
 * the rest to a second program, as an event takes only one.
 *
 * A task is ours if it carries an enabled event with our mark in `config1`. The kernel copies
 * events at a fork, so this holds from a child's first instant, and depends on no pid.
 */
#ifndef STACKTOP_PERF_SAMPLE_FILTER_H
#define STACKTOP_PERF_SAMPLE_FILTER_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct sample_filter;

/* With a mark of 0, every sample passes. NULL where BPF is refused. */
struct sample_filter *sample_filter_open(uint64_t mark, struct error *error);

/* Puts the filter on a perf event and the copies that are inherited from now on. Sets errno. */
bool sample_filter_attach(const struct sample_filter *filter, int event);

/* Runs a "perf_event" program on each sample that passes. It returns 1 to keep the sample. */
bool sample_filter_chain(const struct sample_filter *filter, int program, struct error *error);

/* Takes NULL. */
void sample_filter_close(struct sample_filter *filter);

#endif
