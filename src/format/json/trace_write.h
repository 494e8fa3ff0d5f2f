/* Chrome trace events, for Perfetto and speedscope: each thread's stacks and calls over time. */
#ifndef STACKTOP_FORMAT_JSON_TRACE_WRITE_H
#define STACKTOP_FORMAT_JSON_TRACE_WRITE_H

#include "format/format.h"

/* The `write` operation of trace_format. */
bool trace_write(const struct export_request *request, FILE *out, struct error *error);

#endif
