/*
 * Events that come as a call graph: self costs and the costs of calls, but no stacks. Stacks are
 * inferred by spreading each self cost over the callers in proportion to their calls' costs, and
 * are stored as ordinary cells, so that every query works on them.
 */
#ifndef STACKTOP_PROFILE_MODEL_GRAPH_H
#define STACKTOP_PROFILE_MODEL_GRAPH_H

#include "profile/model/detail.h"

struct graph_cost {
    location_id location; /* 0 if unknown */
    thread_id thread;
    struct amount amount;
};

/* A zeroed graph is empty. */
struct graph {
    VEC(struct graph_cost) costs;
    struct map cost_index; /* plus 1 */
    VEC(struct edge_record) edges;
    struct map edge_index; /* plus 1 */
    struct amount edge_sum;

    /* What graph_prepare() derives. */
    bool is_prepared;
    uint32_t relabels;
    VEC(struct graph_link) links; /* by caller, then by falling weight */
    VEC(uint64_t) totals;         /* by function */
};

/* Adds self cost. */
void graph_add_cost(struct graph *graph, struct graph_cost cost);

/* Adds the cost of calls. False if a sum would overflow. */
MUST_CHECK bool graph_add_edge(struct graph *graph, const struct edge_record *edge);

/* Multiplies every weight. False, with nothing changed, if the calls' costs would overflow. */
MUST_CHECK bool graph_rescale(struct graph *graph, uint64_t factor);

/* Brings the links and totals up to date, and the inferred cells of `event` in the detail. */
void graph_prepare(struct graph *graph, event_id event, struct detail *detail,
                   struct catalogue *catalogue);

/* Releases the memory. */
void graph_free(struct graph *graph);

#endif
