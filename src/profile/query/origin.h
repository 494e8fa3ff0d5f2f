/* Whose code a function is. Every view and export asks here, so that they agree. */
#ifndef STACKTOP_PROFILE_QUERY_ORIGIN_H
#define STACKTOP_PROFILE_QUERY_ORIGIN_H

#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "profile/model/profile.h"

enum origin {
    ORIGIN_NONE,    /* a marker or a thread's name */
    ORIGIN_OWN,     /* the user's native code */
    ORIGIN_SCRIPT,  /* the user's Python, Java, JavaScript and the like */
    ORIGIN_LIBRARY, /* libraries, standard libraries and runtimes, in any language */
    ORIGIN_KERNEL,
};

static inline bool origin_is_own(enum origin origin)
{
    return origin == ORIGIN_OWN || origin == ORIGIN_SCRIPT;
}

/* The caller that accounts for most of some weight. */
struct owner {
    function_id function; /* 0 if there is none */
    uint64_t weight;
    uint64_t whole; /* of which `weight` is a part */
};

struct origin_clues {
    struct function function;
    const char *module_path; /* or "" */
    bool has_one_line;       /* all that was seen of it is on one source line */
};

/*
 * Judges one function. `own` is NULL or the patterns of --own with commas between: the last that
 * fits decides, and a leading ! disowns.
 */
enum origin origin_judge(const struct origin_clues *clues, const char *own);

/* Whether one pattern of --own, without its !, fits a function's module, source or namespace. */
bool origin_pattern_fits(const char *pattern, const struct function *function,
                         const char *module_path);

/* The origins of a profile's functions, each judged when first asked for. Starts zeroed. */
struct origins {
    uint32_t revision; /* rises when an answer that was given no longer holds */

    const struct profile *profile;
    char *own;
    uint64_t generation;
    size_t frames_seen;
    module_id modules_seen;
    struct map module_of_name;
    struct map kind_of_file;
    VEC(struct evidence) evidence; /* by function */
};

/* Takes in what the profile has learnt since the last call. Copies `own`. */
void origins_update(struct origins *origins, const struct profile *profile, const char *own);

/* The origin of a function; ORIGIN_NONE for 0. */
enum origin origins_get(struct origins *origins, function_id function);

/* Releases the memory. */
void origins_free(struct origins *origins);

#endif
