/* The hottest function in each stretch of a timeline, which shows the phases of a run. */
#ifndef STACKTOP_VIEW_VIEWS_LEADERS_H
#define STACKTOP_VIEW_VIEWS_LEADERS_H

#include "profile/query/timeline.h"

/* Stands for a stretch in which the lead changes all the time. */
#define LEADERS_VARIOUS ((function_id)UINT32_MAX)

/* Starts zeroed, and can be filled again and again. */
struct leaders {
    VEC(function_id) functions; /* by bucket, 0 in a pause; empty if there were too many samples */
};

/* Finds them among the samples that the timeline's own query selects. */
void leaders_find(struct leaders *leaders, struct profile *profile, const struct query *query,
                  const struct timeline *timeline);

/* The last bucket, to the right or the left, of the phase that `bucket` is in: one leader's run. */
size_t leaders_phase_end(const struct leaders *leaders, size_t bucket, bool right);

/* The bucket that a time of the run falls in, or the nearest. The timeline must have buckets. */
size_t leaders_bucket_at(const struct timeline *timeline, uint64_t time);

#endif
