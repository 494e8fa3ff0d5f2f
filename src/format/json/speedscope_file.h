/* A speedscope file in memory. Its keys come in any order, so it is read whole first. */
#ifndef STACKTOP_FORMAT_JSON_SPEEDSCOPE_FILE_H
#define STACKTOP_FORMAT_JSON_SPEEDSCOPE_FILE_H

#include "format/io/decimal.h"
#include "format/io/input.h"
#include "stream/emitter.h"

/* The module and the flags come from keys of ours, like a profile's thread. */
struct speedscope_frame {
    struct frame frame;
    const char *module;
};

/* A stack. Its id is its position plus one, and 0 is the empty stack. */
struct speedscope_node {
    uint32_t parent;
    uint32_t frame; /* not yet checked against the frames */
    uint32_t depth;
};

/* An evented profile is held as a sampled one: each stack, with how long it was open. */
struct speedscope_profile {
    const char *name; /* NULL if not given, like the unit */
    const char *unit;
    struct thread_record thread;
    bool is_evented;
    VEC(uint32_t) stacks;
    VEC(struct decimal) weights;
};

/* Starts zeroed. */
struct speedscope_file {
    const char *name;
    const char *exporter;
    uint32_t active_profile;
    VEC(struct speedscope_frame) frames;
    VEC(struct speedscope_node) nodes; /* parents first */
    VEC(struct speedscope_profile) profiles;
    struct intern texts;
};

/* Reads a file. The emitter gets only notices. */
bool speedscope_file_load(struct speedscope_file *file, struct input *input,
                          struct emitter *emitter, struct error *error);

/* Says that the file breaks the format in the way described, and returns false. */
bool speedscope_fail(struct error *error, const char *how);

/* Releases what a file holds. */
void speedscope_file_free(struct speedscope_file *file);

#endif
