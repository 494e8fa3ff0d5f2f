/* Event attributes as a perf.data file stores them, and what they say about the event. */
#ifndef STACKTOP_FORMAT_PERF_DATA_ATTR_H
#define STACKTOP_FORMAT_PERF_DATA_ATTR_H

#include "base/cursor.h"
#include "stream/record.h"

#include <linux/perf_event.h>

/* The fields that we use, from attributes of any size and byte order. Missing ones are 0. */
struct perf_event_attr perf_attr_decode(struct cursor bytes);

/* The name that perf would give an event for which the file has none; free() it. */
char *perf_attr_name(const struct perf_event_attr *attr);

/* The stream event for these attributes, without an id. It borrows the name. */
struct event_record perf_attr_event(const struct perf_event_attr *attr, const char *name);

/* How its stacks were taken, for META_CALL_GRAPH; NULL if it has none. */
const char *perf_attr_call_graph(const struct perf_event_attr *attr);

#endif
