/* What to show for an address in a blob: a method and those inlined into it, or a stub's name. */
#ifndef STACKTOP_RUNTIME_HOTSPOT_SCOPES_H
#define STACKTOP_RUNTIME_HOTSPOT_SCOPES_H

#include "runtime/hotspot/frames.h"

#define JAVA_STUB_MODULE "[jvm]"

struct place_run {
    uint32_t first;
    uint32_t count;
};

/* Starts as `{.cache = cache, .methods = methods}`. */
struct java_scopes {
    struct code_cache *cache;
    struct java_methods *methods;
    struct map run_of; /* by pc and blob */
    VEC(struct place_run) runs;
    place_list places;
};

/* Adds the frames of compiled code or a stub, innermost first. False if they are not certain. */
bool scopes_add(struct java_scopes *scopes, const struct java_frame *frame,
                struct runtime_sample *sample);

/* The memory that is held. */
size_t scopes_bytes(const struct java_scopes *scopes);

/* Forgets everything, as it must when the blobs are forgotten. It can be used again. */
void scopes_clear(struct java_scopes *scopes);

#endif
