/* The script frames that run at one offset of machine code or bytecode, worked out once. */
#ifndef STACKTOP_RUNTIME_V8_SITES_H
#define STACKTOP_RUNTIME_V8_SITES_H

#include "runtime/v8/code.h"

#define V8_ANY_OFFSET UINT32_MAX /* stands for a function as a whole */

struct v8_site {
    uint32_t first, count; /* among the places */
};

/* Starts zeroed but for its first field. */
struct v8_sites {
    struct v8_functions *functions;
    struct map numbers; /* by fingerprint and offset */
    VEC(struct v8_site) all;
    place_list places;
    struct buffer table, other_table;
};

/*
 * Adds the frames at an offset of `tenant`, innermost first. For baseline code, `bytecode` is what
 * it was made from; else it is NULL. False, with nothing added, if they cannot be read.
 */
bool v8_sites_add(struct v8_sites *sites, const struct v8_tenant *tenant,
                  const struct v8_tenant *bytecode, uint32_t offset, struct runtime_sample *sample);

/* Releases the memory, and leaves them ready for use. */
void v8_sites_clear(struct v8_sites *sites);

#endif
