/* Which functions a name means, when the user types it as the screen shows it, or as a pattern. */
#ifndef STACKTOP_PROFILE_QUERY_NAME_MATCH_H
#define STACKTOP_PROFILE_QUERY_NAME_MATCH_H

#include "binary/elf/short_name.h"
#include "profile/query/query.h"

/*
 * A name means the functions that it fits best, so that "get(char*)" is no pattern where a function
 * is called that. Starts zeroed, and is for one name and one profile.
 */
struct name_match {
    enum name_fit best;
    function_id seen;
};

/* Takes in the profile's new functions. True if one of them fits better than any before. */
bool name_match_update(struct name_match *match, const struct profile *profile, const char *typed);

/* Whether a filter's list of modules has that of a function, by name, pattern or `path`. */
bool name_match_module(const struct filter *filter, const struct function *function,
                       const char *path);

/*
 * Appends a line, "cause; cure", for each function, module or --own pattern of the query that is
 * in neither profile. `other` may be NULL.
 */
void name_match_explain_misses(struct buffer *out, const struct query *query,
                               const struct profile *profile, const struct profile *other);

/* Appends "did you mean ...?" with the functions whose names are nearest, or other advice. */
void name_match_advise(struct buffer *out, const struct profile *profile, const char *typed);

#endif
