/* Tells the user which modules lack names and why, in one notice for each cause. */
#ifndef STACKTOP_BINARY_SYMBOLIZE_NAME_GAPS_H
#define STACKTOP_BINARY_SYMBOLIZE_NAME_GAPS_H

#include "base/containers/buffer.h"
#include "binary/symbolize/name_sink.h"

#define TOPIC_STRIPPED "stripped"

enum name_gap {
    GAP_STRIPPED,
    GAP_MISSING,
    GAP_OTHER_BUILD,
    GAP_SPLIT_DWARF,
    GAP_DAMAGED_DWARF,
    GAP_COUNT,
};

/* Starts zeroed. */
struct name_gaps {
    struct buffer modules[GAP_COUNT]; /* the first few names */
    uint32_t counts[GAP_COUNT];
};

/* What closes a gap. */
const char *name_gap_cure(enum name_gap gap);

/* Adds a module to the notice about a gap, and sends that again. */
void name_gaps_report(struct name_gaps *gaps, struct name_sink *out, enum name_gap gap,
                      const struct module_record *module);

/* Releases the memory. */
void name_gaps_free(struct name_gaps *gaps);

#endif
