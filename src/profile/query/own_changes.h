/* Which of the user's functions a comparison should lead with. */
#ifndef STACKTOP_PROFILE_QUERY_OWN_CHANGES_H
#define STACKTOP_PROFILE_QUERY_OWN_CHANGES_H

#include "profile/query/compare.h"

/*
 * Every index into comparison_table(), for the caller to free. The first `*leaders` are the user's
 * functions that changed, by how much of that is in their own code and the libraries that it calls,
 * so that a mended function comes before its callers. The other rows keep their order.
 */
size_t *own_changes_first(struct comparison *comparison, struct analysis *after, size_t *leaders);

#endif
