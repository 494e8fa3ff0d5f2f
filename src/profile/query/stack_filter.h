/*
 * Turns stored stacks into the ones that a query shows: frames hidden, folded and focused on. Each
 * stack is worked out once, from its parent's result, and stays known while the query's frame
 * filters stay the same.
 */
#ifndef STACKTOP_PROFILE_QUERY_STACK_FILTER_H
#define STACKTOP_PROFILE_QUERY_STACK_FILTER_H

#include "profile/model/store.h"
#include "profile/query/name_match.h"
#include "profile/query/origin.h"

/* What tells the visible frames apart. */
enum precision {
    BY_FUNCTION,
    BY_LINE,
    BY_ADDRESS,
};

static inline uint32_t label_flags(const struct profile *profile, function_label label)
{
    return profile->catalogue.functions.items[label_function(label)].flags |
           (label & 1 ? FRAME_INLINED : 0);
}

/* A visible frame. Fields finer than the precision are zero or "". */
struct site {
    function_label label;
    uint32_t line;
    const char *file;
    location_id location; /* 0 for a frame that the query made */
    uint32_t index;       /* among the frames of the location */
};

enum trait {
    TRAIT_KNOWN = 1 << 0,
    TRAIT_DROPPED = 1 << 1, /* the query does not select this stack */
    TRAIT_TRUNCATED = 1 << 2,
    TRAIT_HAS_USER_FRAMES = 1 << 3,
    TRAIT_ENDS_IN_KERNEL = 1 << 4, /* these two are about the last code, hidden or not */
    TRAIT_ENDS_UNNAMED = 1 << 5,
    TRAIT_ENDS_IN_MODULES = 1 << 6, /* the last visible code passes FILTER_MODULES */
    TRAIT_SHOWS_FRAMES = 1 << 7,
};

struct shape {
    uint32_t node; /* in the stack filter's `paths` */
    uint8_t traits;
    uint8_t focused;   /* the number of FILTER_FOCUS functions passed */
    uint8_t hidden;    /* why the last hidden frame was */
    bool lacks_script; /* it has MARKER_NO_SCRIPT */
};

/* Starts zeroed. */
struct stack_filter {
    struct trie paths; /* labels lead to sites through stack_filter_site() */
    struct origins origins;

    struct profile *profile;
    const struct query *query;
    enum precision precision;
    struct buffer signature; /* of the query that the caches are for */
    uint64_t generation;
    uint32_t relabels;
    uint32_t origins_revision;
    struct name_match names[QUERY_MOST_FILTERS]; /* of the filters that name functions */
    uint8_t focus_count;
    bool folds_recursion;
    bool filters_modules;
    const char *branch; /* the texts of these filters, or NULL */
    const char *leaf_branch;
    VEC(size_t) branch_matched; /* by node of `paths`: bytes of `branch`, or SIZE_MAX */
    VEC(struct shape) shapes;   /* by stack */
    VEC(struct step) steps;     /* by stored frame */
    VEC(struct step) placeholders;
    VEC(struct site) sites;
    struct map site_of_line;
    VEC(stack_id) pending;
};

/* Gets ready for a query, which must last while stack_filter_shape() is in use. */
void stack_filter_prepare(struct stack_filter *state, struct profile *profile,
                          const struct query *query, enum precision precision);

/* What the query makes of a stack. Unless it is dropped, it has at least one frame. */
struct shape stack_filter_shape(struct stack_filter *state, stack_id stack);

/*
 * The frame that a wait is put down to, in a trie with the labels of `paths`: the innermost of the
 * user's own or, without one, of a library other than C's. It may be the node itself.
 */
uint32_t stack_filter_waiter(struct stack_filter *state, const struct trie *trie, uint32_t node);

/* The frame that a label of `paths` stands for. */
static inline struct site stack_filter_site(const struct stack_filter *state, uint32_t label)
{
    return state->precision == BY_FUNCTION ? (struct site){.label = label, .file = ""}
                                           : state->sites.items[label];
}

/* Releases the memory. */
void stack_filter_free(struct stack_filter *state);

#endif
