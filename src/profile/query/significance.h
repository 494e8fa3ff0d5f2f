/* Whether a change in sampled cost is more than chance, and large enough to matter. */
#ifndef STACKTOP_PROFILE_QUERY_SIGNIFICANCE_H
#define STACKTOP_PROFILE_QUERY_SIGNIFICANCE_H

#include "profile/query/compare.h"

/*
 * Sets the significance of the self and total changes of `count` rows or nodes, as parts of
 * `whole`. The more there are, the more evidence each one needs.
 */
void significance_judge_all(struct cost_change *changes, size_t count, const struct change *whole);

/* The significance of the change in the whole. */
enum significance significance_of_whole(const struct change *whole);

#endif
