/*
 * The answer to a query: totals, a table and call trees, all from the same samples. Parts are
 * computed when first asked for, and are valid until the next update. They do not change when the
 * profile does, which is how the screen freezes.
 */
#ifndef STACKTOP_PROFILE_QUERY_ANALYSIS_H
#define STACKTOP_PROFILE_QUERY_ANALYSIS_H

#include "profile/query/query.h"

struct analysis;

/* Recursion counts once in the totals. */
struct cost {
    uint64_t self;
    uint64_t total;
    uint64_t self_samples;
    uint64_t total_samples;
};

struct totals {
    struct event_record event; /* id 0 if the query matches no event */
    struct time_range range;
    uint64_t weight;
    uint64_t samples;
    uint64_t unfiltered;    /* the weight in the range before filters */
    uint64_t truncated;     /* samples whose stack is cut */
    uint64_t cut_weight;    /* their weight, for events without counts */
    uint64_t kernel_only;   /* samples with no user context, which are neither whole nor cut */
    uint64_t unnamed;       /* samples whose leaf has only a stand-in name */
    uint64_t lacks_script;  /* samples of an interpreter whose script frames are unknown */
    uint64_t lost;          /* samples */
    uint64_t kernel_weight; /* with the leaf in the kernel, hidden or not */
    uint64_t wait_weight;   /* the part of `weight` that was spent off CPU */
    uint64_t unreached;     /* the part of `weight` under MARKER_NOT_SAMPLED */
    uint64_t unsampled;     /* that or, without it, what the counters saw beyond the samples */
    bool inferred;          /* stacks were estimated from a call graph; self and edges are exact */
};

/* Fields that the query does not group by are zero or "". */
struct table_row {
    uint64_t key; /* the same for this row in later updates */
    function_id function;
    const char *name;
    const char *module;
    const char *thread_name; /* the process's name when grouped by process alone */
    const char *command;     /* of a process; private, unless the query has GROUP_COMMAND */
    const char *file;
    uint64_t started; /* of a process, since the start of the run; 0 if it was there by then */
    uint32_t line;
    uint32_t pid;
    uint32_t parent;
    uint32_t tid;
    uint32_t flags; /* enum frame_flag; FRAME_INLINED if it only ever appears inlined */
    struct cost cost;
};

struct table {
    const struct table_row *rows; /* by falling self weight, then total weight, then name */
    size_t count;
};

typedef uint32_t node_id;

/* Node 0 is the root of all, has no function, and is no node's child or sibling. */
struct tree_node {
    uint64_t key;   /* a hash of the path: the same for this node in later updates */
    node_id parent; /* always lower than the node's own id */
    node_id first_child;
    node_id next_sibling; /* siblings come by falling total weight */
    function_id function;
    uint32_t depth;
    uint32_t flags; /* enum frame_flag */
    struct cost cost;
};

/* Holds only nodes that have weight or samples. */
struct tree {
    const struct tree_node *nodes;
    size_t count; /* at least 1 */
    bool pruned;  /* too large to hold, so its lightest branches end in MARKER_OTHER */
};

struct thread_share {
    struct thread_record thread;
    uint64_t weight;
    uint64_t samples;
};

/* An analysis with no samples in it yet. */
struct analysis *analysis_new(struct profile *profile);

/* Releases an analysis. Accepts NULL. */
void analysis_free(struct analysis *analysis);

/* Answers `query` on the profile as it is now, at a cost that follows what changed. */
void analysis_update(struct analysis *analysis, const struct query *query);

/* The sums over all selected samples. */
const struct totals *analysis_totals(struct analysis *analysis);

/* One row per group. */
struct table analysis_table(struct analysis *analysis);

/* Callers above callees. */
struct tree analysis_tree(struct analysis *analysis);

/* Leaves first, each above its callers. A stack counts as self weight where it ends, at its root.
 */
struct tree analysis_inverted_tree(struct analysis *analysis);

/* Prunes later inverted trees at about this many nodes, or fewer if the memory cap is low. */
void analysis_limit_inverted_tree(struct analysis *analysis, size_t nodes);

/* The profile that the analysis is of. */
struct profile *analysis_profile(const struct analysis *analysis);

/* The selected threads, heaviest first. */
const struct thread_share *analysis_threads(struct analysis *analysis, size_t *count);

/* Whether a function belongs to the set. */
typedef bool function_matcher(void *context, function_id function);

/*
 * The cost of the stacks of `tree` that pass through (total) or end in (self) any function of a
 * set, each stack counted once. `matches` is asked once per function.
 */
struct cost tree_matched(struct tree tree, function_matcher *matches, void *context);

#endif
