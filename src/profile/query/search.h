/* How much of a profile a search matches. */
#ifndef STACKTOP_PROFILE_QUERY_SEARCH_H
#define STACKTOP_PROFILE_QUERY_SEARCH_H

#include "profile/query/analysis.h"

/* Whether a function belongs to the set. */
typedef bool function_matcher(void *context, function_id function);

/*
 * The cost of the stacks of `tree` that pass through (total) or end in (self) any function of a
 * set, each stack counted once. `matches` is asked once per function.
 */
struct cost tree_matched(struct tree tree, function_matcher *matches, void *context);

#endif
