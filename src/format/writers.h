/* The writers of the formats that we also read. Each is a `struct format.write`. */
#ifndef STACKTOP_FORMAT_WRITERS_H
#define STACKTOP_FORMAT_WRITERS_H

#include "format/format.h"

/* One sorted line per distinct stack; with a baseline, its weight comes before ours. */
bool folded_write(const struct export_request *request, FILE *out, struct error *error);

/* Each sample as `perf script` prints it. */
bool perf_script_write(const struct export_request *request, FILE *out, struct error *error);

/* A gzipped pprof profile, of every event unless the query chooses one. */
bool pprof_write(const struct export_request *request, FILE *out, struct error *error);

/* A speedscope file with one sampled profile per thread. */
bool speedscope_write(const struct export_request *request, FILE *out, struct error *error);

/* A call graph with costs per source line, for callgrind_annotate and KCachegrind. */
bool callgrind_write(const struct export_request *request, FILE *out, struct error *error);

#endif
