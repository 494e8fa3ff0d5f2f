/* What the pipeline has to tell the user. */
#ifndef STACKTOP_VIEW_NOTICES_H
#define STACKTOP_VIEW_NOTICES_H

#include "profile/model/profile.h"

/* Whether a notice warns of something missing in the data, rather than answering a key. */
bool notice_is_warning(const struct notice_record *notice);

/* Whether the health line already gives the gist of a warning, which then needs no rows. */
bool notice_is_routine(const struct notice_record *notice, bool has_waits);

/* The number of warnings. */
size_t notices_warning_count(const struct profile *profile);

/* A number that changes when a warning on a new topic comes, but not when a figure in one does. */
uint64_t notices_digest(const struct profile *profile);

/* The sampler's answer to the latest request, or NULL. Valid until the next record. */
const struct notice_record *notices_reply(const struct profile *profile);

#endif
