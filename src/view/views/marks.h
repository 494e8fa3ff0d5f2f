/* What a timeline shows beyond load: kinds of wait, stalls, and where a search matches. */
#ifndef STACKTOP_VIEW_VIEWS_MARKS_H
#define STACKTOP_VIEW_VIEWS_MARKS_H

#include "base/containers/map.h"
#include "profile/query/timed_spans.h"
#include "view/search.h"
#include "view/views/leaders.h"

/* The time of one lane's bucket in one kind of wait that is not idle. */
struct wait_mark {
    function_id kind;
    uint64_t time;
};

/* Starts zeroed, and can be filled again and again. */
struct marks {
    struct timed_spans *spans;
    VEC(struct wait_mark) waits;
    struct map longest_wait;  /* (tid, bucket) to a place in `waits`, from 1 */
    VEC(function_id) stalls;  /* by bucket: the function that stalled there, or 0 */
    VEC(function_id) matches; /* by bucket: one that the search matches, or 0; empty without one */
};

/* Finds them among what the timeline's own query selects. */
void marks_find(struct marks *marks, struct profile *profile, const struct query *query,
                const struct timeline *timeline, struct search *search);

/* The kind of wait that took most of a thread's bucket, or for tid 0 of all. Zero if none did. */
struct wait_mark marks_wait(const struct marks *marks, uint32_t tid, size_t bucket);

/* Releases the memory. */
void marks_free(struct marks *marks);

#endif
