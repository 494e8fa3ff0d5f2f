/* Functions, as the model and every query know them. */
#ifndef STACKTOP_PROFILE_MODEL_FUNCTION_H
#define STACKTOP_PROFILE_MODEL_FUNCTION_H

#include "stream/record.h"

typedef uint32_t function_id;

/* Beside enum frame_flag: not code, but a thread's name at the root of a tree. Also a marker. */
enum {
    FRAME_THREAD = 1 << 16
};

/* Stand for a stack of which a query hides every frame. */
#define MARKER_HIDDEN_KERNEL "[kernel]"
#define MARKER_HIDDEN_USER "[user]"
#define MARKER_LEFT_OUT "[left out]"

/* One name in one module, whether called or inlined. */
struct function {
    const char *name;
    const char *module; /* the base name, or "" */
    const char *file;   /* the first source file seen, or "" */
    uint32_t flags;     /* enum frame_flag, never FRAME_INLINED */
    const char *source; /* of a script function: the whole path of its module; else NULL */
};

/* All the calls from one function to another, in a call graph. */
struct graph_link {
    function_id caller;
    function_id callee;
    location_id site; /* of the costliest of the calls */
    uint64_t site_weight;
    uint64_t weight;
    uint64_t calls;
    bool closes_cycle; /* inferred stacks do not use it */
};

#endif
