/*
 * Script frames carry their own name, file and line, so a recording needs no interpreter. A place
 * from here is a small value that stays valid for the whole run, and may be cached.
 */
#ifndef STACKTOP_RUNTIME_SCRIPT_NAMES_H
#define STACKTOP_RUNTIME_SCRIPT_NAMES_H

#include "process/modules.h"

typedef VEC(struct code_place) place_list;

struct script_site {
    const char *name;   /* qualified: "Cart.total" */
    const char *module; /* the source file's path, or the class */
    const char *file;   /* may be NULL */
    uint32_t line;      /* or 0 */
    uint32_t flags;     /* FRAME_INLINED or FRAME_UNNAMED; FRAME_JIT is implied */
};

struct named_frame {
    struct frame frame;
    uint32_t epoch;
    location_id location; /* in that epoch, or 0 */
};

/* Starts as `{.emitter = emitter}`. */
struct script_names {
    struct emitter *emitter;
    module_id stubs; /* or 0 */
    struct intern strings;
    struct intern keys;
    VEC(struct named_frame) frames; /* by key */
};

/* The place of a script frame. Strings are copied. Past a limit, new frames are MARKER_OTHER. */
struct code_place script_place(struct script_names *names, const struct script_site *frame);

/* The place of a marker that stands among script frames. */
struct code_place script_marker(struct script_names *names, const char *name);

/* The place of a piece of a runtime's generated code, which is hidden as its own C frames are. */
struct code_place script_stub(struct script_names *names, const char *name);

/* The location, in the present epoch, of a place that `is_script`. */
location_id script_location(struct script_names *names, struct code_place place);

/* Releases the memory. */
void script_names_free(struct script_names *names);

#endif
