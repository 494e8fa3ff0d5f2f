/* The records of a perf.data file or pipe: the kernel's, and those that perf adds. */
#ifndef STACKTOP_FORMAT_PERF_DATA_RECORDS_H
#define STACKTOP_FORMAT_PERF_DATA_RECORDS_H

#include "format/io/input.h"
#include "format/perf_data/features.h"

/* For `size`: up to the end of the input. */
#define PERF_RECORDS_TO_END UINT64_MAX

/* The records of one file: `size` bytes from the input's present place. */
struct perf_records {
    struct input *input;
    uint64_t size;
};

/*
 * Reads the records of one or more files in time order. Damage ends the reading of a file with a
 * warning that says where; it is a failure only if there is no sample at all.
 */
bool perf_records_read(const struct perf_records *files, size_t count, bool swapped,
                       struct perf_features *features, struct error *error);

/* Consumes `size` bytes of the input. False if it ends first. */
bool perf_records_skip(struct input *input, uint64_t size);

#endif
