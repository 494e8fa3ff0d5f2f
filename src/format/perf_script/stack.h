/*
 * Turns the frame lines of `perf script` into stacks. A file repeats few distinct lines many
 * times, so each is parsed once and afterwards found by its whole text.
 */
#ifndef STACKTOP_FORMAT_PERF_SCRIPT_STACK_H
#define STACKTOP_FORMAT_PERF_SCRIPT_STACK_H

#include "base/error.h"
#include "base/span.h"
#include "stream/emitter.h"

/* A frame line and the source line under it, as ids of their texts. */
struct script_place {
    uint32_t frame;
    uint32_t source; /* 0 for none */
};

struct script_known_frame {
    uint64_t address;
    location_id location; /* of this frame alone; 0 until it is needed */
    bool inlined;
    /* What went with it last time, which mostly does again and saves a search. */
    uint32_t last_caller;
    struct stack_record last_stack;
};

/* Starts as `{.emitter = emitter}`. */
struct script_stack {
    struct emitter *emitter;
    VEC(struct script_place) places; /* of the sample being read, leaf first */

    struct intern frame_lines;
    VEC(struct script_known_frame) frames; /* by id, less one */
    uint32_t last_leaf;
    struct intern source_lines;
    struct intern groups; /* runs of places that make one location */
    VEC(location_id) group_locations;
};

/* Adds a caller to the sample if this line was a frame before. */
bool script_stack_add_known(struct script_stack *stack, struct span line);

/* Adds a caller to the sample. The line must be one that script_parse_frame() accepts. */
bool script_stack_add(struct script_stack *stack, struct span line, struct error *error);

/* Gives the last frame a source line, one that script_parse_source() accepts. */
bool script_stack_add_source(struct script_stack *stack, struct span line, struct error *error);

/* The stack of the frames added so far, which it then forgets. */
stack_id script_stack_finish(struct script_stack *stack);

/* Releases the tables. */
void script_stack_free(struct script_stack *stack);

#endif
