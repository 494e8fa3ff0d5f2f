/*
 * Tells an idle CPU's sleep from the network and timer work that interrupts bring it. The kernel's
 * own `exclude_idle` drops both.
 */
#ifndef STACKTOP_PERF_IDLE_CODE_H
#define STACKTOP_PERF_IDLE_CODE_H

#include "binary/elf/symbol_table.h"
#include "ingest/perf_record.h"

/* Starts zeroed. */
struct idle_code {
    struct symbol loop; /* its size is 0 unless both were found */
    struct symbol soft_interrupts;
};

/* Looks for the kernel's two functions among its symbols. */
struct idle_code idle_code_find(const struct symbol_table *kernel);

/* Whether a sample was taken in the idle loop, and in no soft interrupt. */
bool idle_code_is_asleep(const struct idle_code *code, const struct perf_record *record);

#endif
