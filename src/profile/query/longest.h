/* The single waits and probed calls that took longest. */
#ifndef STACKTOP_PROFILE_QUERY_LONGEST_H
#define STACKTOP_PROFILE_QUERY_LONGEST_H

#include "profile/query/timed_spans.h"

/* Starts zeroed, and can be filled again and again. It does not change when the profile does. */
struct longest {
    struct timed_spans *spans; /* has the rows' stacks and threads */
    timed_span_list rows;      /* longest first */
};

/* Finds at most `most` among TIMED_WAIT, TIMED_CALL or both. Idle waits are left out. */
void longest_find(struct longest *longest, struct profile *profile, const struct query *query,
                  unsigned kinds, size_t most);

/* Releases the memory. */
void longest_free(struct longest *longest);

#endif
