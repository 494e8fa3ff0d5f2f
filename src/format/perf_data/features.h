/* The optional sections of a perf.data file, which a pipe carries as records. */
#ifndef STACKTOP_FORMAT_PERF_DATA_FEATURES_H
#define STACKTOP_FORMAT_PERF_DATA_FEATURES_H

#include "format/perf_data/events.h"

/* Those that we read, by their bit in the header. */
enum perf_feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_MODEL = 8,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
};

/* Starts with `events` set. */
struct perf_features {
    struct perf_events *events;
    bool is_this_host;
    bool is_this_release;
};

/* Takes one section. A damaged or unknown one is passed over. */
void perf_features_read(struct perf_features *features, uint64_t feature, struct cursor bytes);

#endif
