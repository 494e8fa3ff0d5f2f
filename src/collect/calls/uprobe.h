/* What all our probes on a program's instructions have in common. */
#ifndef STACKTOP_COLLECT_CALLS_UPROBE_H
#define STACKTOP_COLLECT_CALLS_UPROBE_H

#include "binary/elf/elf_file.h"
#include "collect/calls/open_calls.h"
#include "ingest/ingest.h"
#include "perf/tracefs.h"

/*
 * Defines a probe at an ELF address, as tracefs_define() does. Its samples bring the 64-bit
 * `values`, and then those that uprobe_place() reads.
 */
bool uprobe_define(struct tracefs *tracefs, const struct elf_file *file, uint64_t address,
                   const char *values, uint64_t *tracepoint, struct error *error);

/* The values of a sample with PERF_SAMPLE_RAW. */
struct cursor uprobe_values(const struct perf_record *record);

/* The place, without a function, of a call with this frame. `rest` follows the caller's values. */
struct call_place uprobe_place(const struct perf_record *record, struct cursor rest,
                               uint64_t frame);

#endif
