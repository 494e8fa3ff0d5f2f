/* The selected samples summed by thread and stack, for formats that keep no times. */
#ifndef STACKTOP_FORMAT_DISTINCT_H
#define STACKTOP_FORMAT_DISTINCT_H

#include "profile/query/replay.h"

/*
 * Visits the first sample of each distinct thread and stack, with the weight and count of all of
 * them. False if the visitor stopped the walk.
 */
bool distinct_each_stack(struct profile *profile, const struct query *query, sample_visitor *visit,
                         void *context);

#endif
