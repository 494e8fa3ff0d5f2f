/* The inside of an analysis, for the files of this folder only. */
#ifndef STACKTOP_PROFILE_QUERY_ANALYSIS_INTERNAL_H
#define STACKTOP_PROFILE_QUERY_ANALYSIS_INTERNAL_H

#include "profile/query/analysis.h"
#include "profile/query/sample_selector.h"

typedef VEC(struct amount) amount_vec;

/* Stacks and their self weights. */
struct weighted_paths {
    struct trie trie;
    amount_vec self; /* by node */
};

/* The weight of one thread in one of the stack filter's paths. */
struct thread_path {
    uint32_t share; /* index in `shares` */
    uint32_t node;
    struct amount amount;
};

typedef VEC(struct table_row) row_vec;

struct built_tree {
    VEC(struct tree_node) nodes; /* none until it is asked for */
    bool pruned;
};

/* Copies paths of the stack filter into another trie, each node once for each root. */
struct grafter {
    const struct stack_filter *stack_filter;
    struct weighted_paths *into;
    bool keeps_sites; /* else the labels become function labels */
    uint32_t round;
    VEC(struct graft) grafts; /* by node of the stack filter */
    VEC(uint32_t) pending;
};

/* Kept between tables, because fresh memory costs more than the work done in it. */
struct table_scratch {
    VEC(struct subtree) subtrees;
    VEC(struct placed_node) order;
};

struct analysis {
    struct profile *profile;
    struct sample_selector selector;
    struct totals totals;
    uint32_t group;
    bool thread_roots;
    bool charges_waiters;
    bool has_exact_graph; /* the event is a call graph, and the query leaves it as it is */
    size_t inverted_limit;

    amount_vec self;       /* by node of the stack filter's paths */
    VEC(uint64_t) held_up; /* likewise, or shorter: the waits that are not idle */
    VEC(struct thread_share) shares;
    struct arena thread_names;
    VEC(struct thread_path) thread_paths; /* by share; empty unless the query tells threads apart */

    row_vec rows;
    bool has_rows;
    struct table_scratch table_scratch;
    struct built_tree tree;
    struct built_tree inverted;
};

/* table.c: the table under a grouping that is no finer in threads or lines than the query's. */
void table_build(struct analysis *analysis, uint32_t group, row_vec *rows);

struct namesakes;

/* The same, with the names that a set gives to functions. */
void table_build_apart(struct analysis *analysis, uint32_t group, struct namesakes *namesakes,
                       row_vec *rows);

/* tree.c: fills `tree` from paths with function labels. */
void tree_build(struct built_tree *tree, const struct profile *profile, const struct trie *trie,
                const struct amount *self);

/* Chains the children of every node in the order that `struct tree` promises. */
void tree_link(struct tree_node *nodes, size_t count, const struct profile *profile);

/* The label of a frame that stands for no code. */
function_label tree_marker_label(struct profile *profile, const char *name, uint32_t flags);

/* The key of a node's child. */
uint64_t tree_child_key(uint64_t parent_key, function_label label);

enum activity_kind {
    ACTIVITY_USER,
    ACTIVITY_KERNEL,
    ACTIVITY_WAITING,
    ACTIVITY_HELD_UP, /* waiting, but not idle */
};

/* The user function of some stacks that computed, entered the kernel, or waited. */
struct cause {
    function_id function;
    const char *wait_kind; /* or "" */
    uint64_t weight;
};

typedef VEC(struct cause) cause_vec;

/* verdict.c: lists the causes of the stacks that end in one kind of activity, heaviest first. */
void analysis_causes(struct analysis *analysis, enum activity_kind kind, cause_vec *causes);

/* analysis.c */

/* Adds self weight to a node. */
void paths_add(struct weighted_paths *paths, uint32_t node, struct amount amount);

/* Releases the memory. */
void paths_free(struct weighted_paths *paths);

/* Makes later grafts go under `root`. */
void grafter_start(struct grafter *grafter, uint32_t root);

/* Copies the stack filter's path that ends at `node`, and adds self weight to the copy. */
void grafter_add(struct grafter *grafter, uint32_t node, struct amount amount);

/* Releases the memory. */
void grafter_free(struct grafter *grafter);

#endif
