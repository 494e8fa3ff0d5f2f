/* Steps from a frame of HotSpot's x86-64 code to its caller, and says what ran in it. */
#ifndef STACKTOP_RUNTIME_HOTSPOT_FRAMES_H
#define STACKTOP_RUNTIME_HOTSPOT_FRAMES_H

#include "runtime/hotspot/code_cache.h"
#include "runtime/hotspot/methods.h"

enum java_frame_kind {
    JAVA_UNKNOWN,
    JAVA_INTERPRETED,
    JAVA_COMPILED, /* or the wrapper of a native method */
    JAVA_STUB,
    JAVA_GLUE, /* of no interest: the VM's call of Java code, or an interpreter between frames */
};

struct java_frame {
    enum java_frame_kind kind;
    bool was_interrupted;
    const struct blob *blob;
    uint64_t pc;                      /* in the blob; as it was before any deoptimization */
    const struct java_method *method; /* if interpreted */
    uint32_t bytecode;
};

/* What one step works with. */
struct java_walk {
    struct code_cache *cache;
    struct java_methods *methods;
    struct code_map *code;
    uint64_t time;
    struct frame_step *step;
};

/* Steps as `struct frame_stepper` does, from a frame in the code cache. Always fills `frame`. */
enum walk_end java_step(const struct java_walk *walk, struct java_frame *frame);

#endif
