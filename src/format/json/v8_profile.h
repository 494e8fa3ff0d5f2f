/*
 * V8's call trees and their samples, as a .cpuprofile, a .heapprofile and a trace hold them. The
 * nodes come as a list, or as the older tree. A trace has several runs, each in many chunks.
 */
#ifndef STACKTOP_FORMAT_JSON_V8_PROFILE_H
#define STACKTOP_FORMAT_JSON_V8_PROFILE_H

#include "format/json/json_reader.h"

enum v8_role {
    V8_PROFILE = JSON_ROLE_FIRST,
    V8_NODES,
    V8_NODE,
    V8_CALL_FRAME,
    V8_CHILDREN,
    V8_SAMPLES,
    V8_DELTAS,
    V8_TIMESTAMPS,
    V8_ROLE_END,
};

/* The rules for a profile whose keys are in an object of the role `top`. */
#define V8_RULES(top)                                                                              \
    {V8_NODES, NULL, V8_NODE}, {V8_NODE, "callFrame", V8_CALL_FRAME},                              \
        {V8_NODE, "children", V8_CHILDREN}, {V8_CHILDREN, NULL, V8_NODE},                          \
        {top, "nodes", V8_NODES}, {top, "head", V8_NODE}, {top, "samples", V8_SAMPLES},            \
        {top, "timeDeltas", V8_DELTAS},                                                            \
    {                                                                                              \
        top, "timestamps", V8_TIMESTAMPS                                                           \
    }

/* Nodes are known by their position plus one. */
struct v8_node {
    const char *name; /* never NULL, like the url */
    const char *url;
    uint32_t line; /* of the function's start, counting from 1; 0 if unknown, like the column */
    uint32_t column;
    uint32_t parent; /* 0 for a root. Nothing says that parents form a tree. */
    uint32_t id;
    uint32_t run;
    uint64_t own; /* its hit count or, in a heap profile, its bytes */
};

/* A node names another by an id that may not have been read yet. */
struct v8_link {
    uint32_t node;
    uint32_t other_id;
    bool is_parent; /* the other is its parent, else its child */
};

/* One thread's samples. Times are nanoseconds. */
struct v8_run {
    VEC(uint32_t) samples; /* the node of each */
    VEC(int64_t) times;    /* of each sample, or none; they may step back a little */
    int64_t start;
    bool has_deltas;
    thread_id thread; /* for the reader to set */
};

/* Starts zeroed. */
struct v8_profile {
    VEC(struct v8_node) nodes;
    VEC(struct v8_link) links;
    VEC(uint32_t) open_nodes;
    VEC(struct v8_run) runs;
    struct v8_run chunk; /* what was read since the last v8_profile_settle() */
    size_t settled_nodes;
    size_t settled_entries;
    struct intern texts;
    bool may_have_gaps; /* for the reader to set: a trace can lose whole chunks */
    bool has_functions;
    bool has_counts; /* a list of samples, even an empty one, or hit counts */
    bool has_sizes;
};

/* These three take what a json_handler is told, and pass over the roles of others. */
bool v8_profile_enter(struct v8_profile *profile, int role, struct error *error);
void v8_profile_leave(struct v8_profile *profile, int role);
bool v8_profile_value(struct v8_profile *profile, const struct json_value *value,
                      struct error *error);

/* Adds what was read since the last call to a run, which is new if `run` is their number. */
void v8_profile_settle(struct v8_profile *profile, uint32_t run);

/* The memory that a profile holds. */
size_t v8_profile_bytes(const struct v8_profile *profile);

/* Checks a settled profile, joins its nodes, and gives each run its true start and times. */
bool v8_profile_resolve(struct v8_profile *profile, struct error *error);

/*
 * Emits a resolved profile, with `shift` added to its times. Samples give two events: `samples`,
 * and `time`, in which each weighs the wall time since the one before. Gaps distort the second, so
 * the first is shown.
 */
bool v8_profile_emit(const struct v8_profile *profile, int64_t shift, struct emitter *emitter,
                     struct error *error);

/* Releases what a profile holds. */
void v8_profile_free(struct v8_profile *profile);

#endif
