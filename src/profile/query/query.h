/*
 * A query is a value that says which part of a profile to show, and how. Every view and export
 * takes one. It names things by text, so it can be made before the data arrives and applied to two
 * profiles. A zeroed query shows all of the default event. Strings are borrowed.
 */
#ifndef STACKTOP_PROFILE_QUERY_QUERY_H
#define STACKTOP_PROFILE_QUERY_QUERY_H

#include "profile/model/profile.h"

enum query_mode {
    MODE_DEFAULT,
    MODE_CPU,
    MODE_OFFCPU,
    MODE_WALL,
};

/* What tells table rows apart. None at all means GROUP_FUNCTION | GROUP_MODULE. */
enum group_key {
    GROUP_THREAD_NAME = 1 << 0,
    GROUP_PROCESS = 1 << 1,
    GROUP_THREAD = 1 << 2,
    GROUP_MODULE = 1 << 3,
    GROUP_FUNCTION = 1 << 4,
    GROUP_LINE = 1 << 5,
    GROUP_COMMAND = 1 << 6, /* rows are named by command lines, so only at the user's own request */
    GROUP_FILE = 1 << 7,    /* with GROUP_MODULE: a known source file takes the module's place */
    /* Any of these. */
    GROUP_BY_THREADS = GROUP_THREAD_NAME | GROUP_PROCESS | GROUP_THREAD | GROUP_COMMAND,
};

enum filter_kind {
    FILTER_TIDS,           /* keep samples of these threads: a comma-separated list */
    FILTER_PIDS,           /* ... of these processes: a list */
    FILTER_THREAD_NAMES,   /* ... of threads with these names: a list */
    FILTER_MODULES,        /* ... whose leaf is in one of these modules: a list */
    FILTER_FOCUS,          /* ... that pass through this function, which becomes their root */
    FILTER_LEAVE_OUT,      /* remove this function's frames; its self time moves to its caller */
    FILTER_DROP,           /* drop the samples that pass through this function */
    FILTER_FOLD_RECURSION, /* merge a function's calls to itself; has no text */
    FILTER_FOLD_MODULE,    /* turn each run of frames in this module into one frame */
    FILTER_HIDE_IDLE,      /* drop what idle.h calls idle; has no text */
    /*
     * Keep the samples whose visible stack starts, or ends, with these functions: names from the
     * root, or from the leaf, with newlines between them. Only the last of each kind counts.
     */
    FILTER_BRANCH,
    FILTER_LEAF_BRANCH,
};

struct filter {
    enum filter_kind kind;
    const char *text;
    const char *module; /* narrows a function's name to one module; NULL for any */
};

enum {
    QUERY_MOST_FILTERS = 32
};

struct query {
    const char *event; /* NULL: by `mode` */
    enum query_mode mode;
    struct time_range range; /* `to` 0: to the end */
    uint64_t window;         /* if not 0, only this much before the end of the range */
    bool hide_kernel;        /* hidden frames give their time to the nearest visible one, */
    bool hide_user;          /* so totals stay */
    bool hide_inlined;
    bool hide_private;    /* the markers that name a file or a peer */
    bool show_runtime;    /* an interpreter's own frames, in stacks that have script frames */
    bool only_own;        /* hide every frame that is not of the user's own code */
    const char *own;      /* corrections to what counts as that, as origin_judge() takes them */
    bool charges_waiters; /* in a table, a wait is self time of the function that waits */
    bool thread_roots;    /* start each stack with its thread's name, where it has one */
    uint32_t group;       /* enum group_key */
    struct filter filters[QUERY_MOST_FILTERS];
    uint32_t filter_count;
};

/* Appends a filter. False if the query is full. */
bool query_add_filter(struct query *query, struct filter filter);

/* Whether a filter's text is `item`, or a comma-separated list that has it. */
bool filter_lists(const struct filter *filter, const char *item);

/* Whether a filter chooses threads, rather than acting on frames. */
bool filter_is_about_threads(const struct filter *filter);

/* Whether a filter's text is the name of a function, or a pattern for some. */
bool filter_names_function(const struct filter *filter);

/* What tells the rows apart: enum group_key, never 0. */
uint32_t query_group(const struct query *query);

/* Whether the query has no filters and hides no frames. */
bool query_is_plain(const struct query *query);

/* The event that the query shows, or 0 with an error that lists the profile's events. */
event_id query_event(const struct query *query, const struct profile *profile, struct error *error);

/* The stretch of the run that the query covers at present. */
struct time_range query_range(const struct query *query, const struct profile *profile);

#endif
