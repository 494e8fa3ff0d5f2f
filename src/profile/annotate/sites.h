/* The places within one function at which the selected samples stood, and what they cost. */
#ifndef STACKTOP_PROFILE_ANNOTATE_SITES_H
#define STACKTOP_PROFILE_ANNOTATE_SITES_H

#include "base/containers/vec.h"
#include "profile/query/analysis.h"

/* Code inlined at a site counts as the site's own. Whatever the profile does not say is 0 or "". */
struct code_site {
    module_id module;
    uint64_t address;
    const char *file; /* the function's own line: for inlined code, that of the call */
    uint32_t line;
    bool is_inlined;    /* the function itself is, here */
    function_id callee; /* what it calls, or has inlined, in its heaviest such stack */
    uint64_t callee_weight;
    uint64_t weight;
    function_id closure;   /* one of the function's own, which runs under this site */
    uint32_t closure_line; /* where that stood, which is the line to charge */
};

/* One distinct stack that passes through the function. */
struct passage {
    size_t first_site; /* in `sites.visits`, outermost first */
    uint32_t site_count;
    bool ends_here; /* the last of those is where the samples were taken */
    uint64_t weight;
    uint64_t samples;
};

struct visit {
    uint32_t site;
    function_id callee;
};

/* Starts zeroed. */
struct sites {
    VEC(struct code_site) list;
    VEC(struct passage) passages;
    VEC(struct visit) visits;
    struct cost cost;
};

/* Whether `name` is that of a closure, lambda or comprehension written inside `function`. */
bool sites_is_closure_of(const char *name, const char *function);

/* Fills empty `sites`. Inlined frames are looked at even if the query hides them. */
void sites_collect(struct sites *sites, struct profile *profile, const struct query *query,
                   function_id function);

/*
 * Adds up the sites by group into zeroed `costs`, counting each sample once in a group however
 * deep it recurses. `group_of` has an index below `group_count`, or else SIZE_MAX, for each site.
 */
void sites_sum(const struct sites *sites, const size_t *group_of, struct cost *costs,
               size_t group_count);

/* Releases the memory and leaves no sites. */
void sites_free(struct sites *sites);

#endif
