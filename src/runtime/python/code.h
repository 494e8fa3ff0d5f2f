/* Names the frames of one process from its code objects, each of which is read once. */
#ifndef STACKTOP_RUNTIME_PYTHON_CODE_H
#define STACKTOP_RUNTIME_PYTHON_CODE_H

#include "runtime/python/layout.h"
#include "runtime/python/snapshot.h"

/* Starts zeroed but for the first three. */
struct python_codes {
    const struct runtime_host *host;
    const struct python_layout *layout;
    struct python_camera *camera;

    uint64_t code_type; /* once one has been seen */
    struct map code_of_key;
    VEC(struct python_code) codes;
    struct map place_of_position;
    place_list places;
    struct arena storage;
    struct buffer source; /* the last file that was read for its scopes */
    const char *source_path;
};

enum python_naming {
    PYTHON_NAMED,
    PYTHON_NOT_BEGUN, /* Python's tracebacks leave such a frame out too */
    PYTHON_UNKNOWN,   /* the link is garbage */
};

/* Finds the place of a link that has code. */
enum python_naming python_codes_name(struct python_codes *codes, const struct python_link *link,
                                     struct code_place *place);

/* Releases the memory. The rest stays usable. */
void python_codes_clear(struct python_codes *codes);

#endif
