/* Nearly every run meets a stripped library, so that alone is no news. */
#ifndef STACKTOP_CLI_STRIPPED_H
#define STACKTOP_CLI_STRIPPED_H

#include "profile/query/query.h"

/* Whether the profile has the notice on stripped files, and they hide cost in the query's event. */
bool stripped_files_matter(struct profile *profile, const struct query *query);

#endif
