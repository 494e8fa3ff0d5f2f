/*
 * gprof's estimate of what calls cost, from self costs and call counts alone: each call of a
 * function is taken to cost the same. Functions that call each other in a cycle count as one.
 */
#ifndef STACKTOP_FORMAT_GPROF_CALL_SHARES_H
#define STACKTOP_FORMAT_GPROF_CALL_SHARES_H

#include <stddef.h>
#include <stdint.h>

struct call_arc {
    uint32_t caller; /* indexes of functions */
    uint32_t callee;
    uint64_t calls;
    double cost; /* the result: what the callee and all below it spent for this caller */
};

/* Sets the cost of each arc, and reorders the arcs. Those within a cycle cost nothing. */
void call_shares_estimate(const double *self_costs, size_t function_count, struct call_arc *arcs,
                          size_t arc_count);

#endif
