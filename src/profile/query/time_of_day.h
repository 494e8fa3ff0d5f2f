/* What the clock on the wall said at a moment of a run, for matching it with a log. */
#ifndef STACKTOP_PROFILE_QUERY_TIME_OF_DAY_H
#define STACKTOP_PROFILE_QUERY_TIME_OF_DAY_H

#include "base/units.h"
#include "profile/model/profile.h"

/* "14:03:27.512" in the local zone, or "14:03:27" if no more is known; "" if nothing is. */
struct short_text time_of_day(const struct profile *profile, uint64_t since_start);

#endif
