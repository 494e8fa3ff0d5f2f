/* The selected samples one by one, for outputs that need more than a call tree. */
#ifndef STACKTOP_PROFILE_QUERY_REPLAY_H
#define STACKTOP_PROFILE_QUERY_REPLAY_H

#include "profile/query/query.h"

/* One frame of a stack, after the query has hidden and folded what it asks to. */
struct visible_frame {
    function_id function;
    module_id module;
    uint64_t address;
    const char *file;
    uint32_t line;
    uint32_t flags; /* enum frame_flag */
};

struct visible_sample {
    struct sample_record sample;        /* with the profile's ids and the source's clock */
    const struct visible_frame *frames; /* root first */
    size_t depth;
};

/* Returns false to stop the walk. Samples with the same stack id have the same frames. */
typedef bool sample_visitor(void *context, const struct visible_sample *sample);

/*
 * Visits the samples that the query selects, in order of arrival. False if stopped. A stack id
 * here names the visible frames, within this walk only, and ids are small enough to index by. The
 * stacks of a call graph are inferred. Thread roots are not added.
 */
bool profile_each_sample(struct profile *profile, const struct query *query, sample_visitor *visit,
                         void *context);

/*
 * Sends the profile as a stream, with the time range, filters and hidden frames of the query
 * applied. Every event is sent, unless the query names one. False if the sink refused a record.
 * A call graph is sent as its exact costs and edges, unless the query filters or hides frames.
 */
bool profile_replay(struct profile *profile, const struct query *query, struct sink *sink);

/* How many bytes to keep of the name of a process. */
typedef size_t name_cutter(const struct profile *profile, const char *name);

/*
 * A copy with the names of processes cut, and those of the threads that share them, for the caller
 * to free. NULL if no name would change.
 */
struct profile *profile_with_cut_names(struct profile *profile, name_cutter *cut);

#endif
