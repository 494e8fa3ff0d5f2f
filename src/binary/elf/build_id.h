/* GNU build ids, which tell one build of a file from another. */
#ifndef STACKTOP_BINARY_ELF_BUILD_ID_H
#define STACKTOP_BINARY_ELF_BUILD_ID_H

#include "base/cursor.h"
#include "stream/record.h"

struct build_id_text {
    char text[2 * LIMIT_BUILD_ID_BYTES + 1];
};

/* Whether both are known and the same. Old perf.data files pad or cut every id to 20 bytes. */
bool build_id_equal(const struct build_id *first, const struct build_id *second);

/* In lower-case hexadecimal; empty if unknown. */
struct build_id_text build_id_text(const struct build_id *id);

/* An id from its bytes; unknown if there are too many. */
struct build_id build_id_from_bytes(const void *bytes, size_t size);

/* The id in a run of ELF notes; unknown if there is none. */
struct build_id build_id_in_notes(struct cursor notes);

/* The id of the running kernel; unknown if it does not say. */
struct build_id build_id_of_running_kernel(void);

#endif
