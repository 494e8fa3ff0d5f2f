/* A regular expression, and which functions it matches. */
#ifndef STACKTOP_VIEW_SEARCH_H
#define STACKTOP_VIEW_SEARCH_H

#include "base/containers/vec.h"
#include "profile/query/analysis.h"

#include <regex.h>

/* A zeroed search matches nothing. */
struct search {
    regex_t *pattern;
    char *typed;
    VEC(uint8_t) verdicts; /* by function id, once tested */
    uint64_t weight;       /* of the samples with a matching frame, as last measured */
};

/* Replaces the pattern, unless the new one is faulty. One without capitals ignores case. */
bool search_set(struct search *search, const char *pattern, struct error *error);

/* Whether the pattern matches somewhere in `text`. */
bool search_matches_text(const struct search *search, const char *text);

/* Whether it matches a function's name, whole or short. */
bool search_matches(struct search *search, const struct profile *profile, function_id function);

/* Sets `weight` from a tree. */
void search_measure(struct search *search, const struct profile *profile, struct tree tree);

/* The next or previous matching node below `top`, going round from `node`; 0 if there is none. */
node_id search_tree(struct search *search, const struct profile *profile, struct tree tree,
                    node_id top, node_id node, bool forward);

/* Releases the pattern, leaving a search that matches nothing. */
void search_clear(struct search *search);

#endif
