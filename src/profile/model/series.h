/* Readings over time, such as a counter's. Old ones are merged so that the memory stays bounded. */
#ifndef STACKTOP_PROFILE_MODEL_SERIES_H
#define STACKTOP_PROFILE_MODEL_SERIES_H

#include "base/containers/vec.h"
#include "profile/model/sample_log.h"

enum {
    SERIES_VALUES = 4
};

/* What accrued in the `span` before `time`. */
struct reading {
    uint64_t time;
    uint64_t span;
    uint64_t values[SERIES_VALUES];
    uint32_t peak;  /* a level rather than a sum: merging keeps the highest */
    uint64_t level; /* another: merging keeps the last that is not 0 */
};

/* A zeroed series is empty. */
struct series {
    VEC(struct reading) readings; /* in time order */
    uint64_t sum;                 /* of every span and value */
};

/* Appends a reading; a late one takes the time of the last. False if a sum would overflow. */
MUST_CHECK bool series_add(struct series *series, struct reading reading);

/* The sum of the readings within the bounds. Those that cross an end count in proportion. */
struct reading series_sum(const struct series *series, struct bounds bounds);

/* The part of one reading that lies within the bounds. False if none does. */
bool reading_within(const struct reading *reading, struct bounds bounds, struct reading *part);

/* The memory that the series holds. */
size_t series_bytes(const struct series *series);

/* Releases the memory. */
void series_free(struct series *series);

#endif
