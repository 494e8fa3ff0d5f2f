/* For whom code that is not the user's, or that has no name, does its work. */
#ifndef STACKTOP_PROFILE_QUERY_OWNERS_H
#define STACKTOP_PROFILE_QUERY_OWNERS_H

#include "profile/query/analysis.h"
#include "profile/query/origin.h"

/* A function's origin, under the --own of the analysis's query. */
enum origin analysis_origin(struct analysis *analysis, function_id function);

/* The nearest own caller in most of a library or kernel function's total weight. */
struct owner analysis_owner(struct analysis *analysis, function_id function);

/* The own function that would lead the Table under --mine, out of all the weight. */
struct owner analysis_heaviest_owner(struct analysis *analysis);

/* The nearest named caller in most of an unnamed function's self weight. */
struct owner analysis_named_caller(struct analysis *analysis, function_id function);

/* The words that go before a named caller: "in", or "mostly in" or "partly in" if it has rivals. */
const char *owner_place_words(struct owner owner);

#endif
