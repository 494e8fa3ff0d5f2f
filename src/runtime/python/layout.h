/* Where each supported CPython keeps what we read. */
#ifndef STACKTOP_RUNTIME_PYTHON_LAYOUT_H
#define STACKTOP_RUNTIME_PYTHON_LAYOUT_H

#include "base/error.h"
#include "runtime/python/chain.h"
#include "runtime/runtime.h"

enum {
    PYTHON_OLDEST_MINOR = 9,
    PYTHON_NEWEST_MINOR = 15,
};

struct python_layout {
    struct python_probe probe;
    uint8_t minor;
    uint16_t frame_variables;
    uint16_t code_bytecode;    /* before 3.11, of a pointer to a bytes object */
    uint16_t code_first_shown; /* of _co_firsttraceable, or 0 */
    uint16_t ascii_size;       /* of the head of a string */
    uint16_t compact_size;
};

/* The layout of a supported minor version, if its _PyRuntime is at the address 0. */
struct python_layout python_layout_of(unsigned minor);

/* The layout of the host's interpreter. Fails, saying what it is, for any that is not known. */
bool python_layout_find(const struct runtime_host *host, struct python_layout *layout,
                        struct error *error);

#endif
