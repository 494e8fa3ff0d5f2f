/* The spans of a trace, in any order, and their way into stacks, single calls and sums of calls. */
#ifndef STACKTOP_FORMAT_JSON_TRACE_SPANS_H
#define STACKTOP_FORMAT_JSON_TRACE_SPANS_H

#include "base/error.h"
#include "stream/emitter.h"

enum {
    /* Probed calls do not nest with stacks, so our export puts them this far above their tid. */
    TRACE_SIDE_TRACK = 1 << 22
};

enum trace_phase {
    TRACE_WHOLE,
    TRACE_BEGIN,
    TRACE_END,
};

/* Times are nanoseconds. */
struct trace_span {
    int64_t from;
    int64_t to;     /* of a whole one */
    uint32_t name;  /* in `names`; 0 for an end without one */
    uint32_t track; /* a place in `tracks` */
    uint32_t order; /* in the file */
    enum trace_phase phase;
};

struct trace_track {
    uint32_t pid;
    uint32_t tid;
    thread_id thread;
    bool repeats_time; /* its spans are only listed, and not added up */
};

/* Starts zeroed. */
struct trace_spans {
    VEC(struct trace_span) list;
    VEC(struct trace_track) tracks;
    struct intern names;
};

/* Pairs, nests and emits them, with `shift` added to their times. `end` closes the open ones. */
bool trace_spans_emit(struct trace_spans *spans, int64_t shift, int64_t end,
                      struct emitter *emitter, struct error *error);

/* Releases the memory. */
void trace_spans_free(struct trace_spans *spans);

#endif
