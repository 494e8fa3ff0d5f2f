/* One function between its callers and its callees. */
#ifndef STACKTOP_PROFILE_QUERY_CALLERS_H
#define STACKTOP_PROFILE_QUERY_CALLERS_H

#include "base/containers/vec.h"
#include "profile/query/analysis.h"

/* The calls between the chosen function and one other. Each counts once per stack. */
struct call_edge {
    function_id function; /* the other one; the chosen one itself for recursion */
    uint32_t flags;       /* enum frame_flag; FRAME_INLINED if the call was always inlined */
    uint64_t weight;
    uint64_t samples;
    uint64_t calls; /* known for call graphs only, else 0 */
};

typedef VEC(struct call_edge) call_edge_vec;

/* Starts zeroed, and can be filled again and again. */
struct neighbours {
    struct cost cost;      /* of the chosen function */
    call_edge_vec callers; /* heaviest first */
    call_edge_vec callees;
    bool inferred; /* from estimated stacks; a call graph's edges are exact unless it is filtered */
};

/* Finds the callers and callees of `function`. */
void analysis_neighbours(struct analysis *analysis, function_id function, struct neighbours *out);

/* Every call of a call graph, by caller. NULL unless the analysis is of one, and not filtered. */
const struct graph_link *analysis_exact_calls(const struct analysis *analysis, size_t *count);

/* Releases the lists and leaves them empty. */
void neighbours_free(struct neighbours *neighbours);

#endif
