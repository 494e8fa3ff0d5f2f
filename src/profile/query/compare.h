/*
 * What changed between two analyses, of one profile or of two. Functions match by name, whatever
 * their binary, and a script's namesakes by their files too. Costs are absolute, so that a faster
 * function does not make the others look slower.
 */
#ifndef STACKTOP_PROFILE_QUERY_COMPARE_H
#define STACKTOP_PROFILE_QUERY_COMPARE_H

#include "base/containers/trie.h"
#include "profile/query/analysis.h"

struct comparison;

enum significance {
    CHANGE_UNKNOWN, /* a side has no sample counts, so nothing is claimed */
    CHANGE_NOISE,
    CHANGE_SIGNIFICANT,
};

/* Weights of the comparison's event, per second if it compares rates. */
struct change {
    uint64_t before;
    uint64_t after;
    uint64_t before_samples;
    uint64_t after_samples;
    enum significance significance;
};

struct cost_change {
    struct change self;
    struct change total;
};

/* changes[i] belongs to rows[i]. Rows come by falling size of the change in self weight. */
struct compared_table {
    struct table table;
    const struct cost_change *changes;
};

/* changes[i] belongs to nodes[i]. Nodes that only the baseline has are there, with no cost. */
struct compared_tree {
    struct tree tree;
    const struct cost_change *changes;
};

struct compared_totals {
    struct event_record event; /* the unit and decimals of every weight in the comparison */
    struct change weight;
    bool per_second;
    const char *caveat; /* "cause; cure" if the sides may not be comparable, else NULL */
};

/*
 * Sets two updated analyses against each other. They must not be updated or freed before the
 * comparison is. In its rows and nodes, costs are those of the `after` side, and function ids are
 * those of that side's profile. NULL if the units differ, or rates are asked of an untimed profile.
 */
struct comparison *comparison_new(struct analysis *before, struct analysis *after, bool per_second,
                                  struct error *error);

/* Releases a comparison. Accepts NULL. */
void comparison_free(struct comparison *comparison);

/* The change of the whole. */
const struct compared_totals *comparison_totals(const struct comparison *comparison);

/* One row per group of either side. Computed when first asked for, as the trees are. */
struct compared_table comparison_table(struct comparison *comparison);

/* Both call trees, or both inverted ones, merged. */
struct compared_tree comparison_tree(struct comparison *comparison, bool inverted);

/* What a frame is known by in a merged tree. */
typedef uint32_t tree_labeller(void *context, const struct tree_node *node);

/*
 * Adds a tree's paths to `paths`, where frames with equal labels merge under one parent. Returns
 * the path of each node, for the caller to free. New paths are numbered in the order of the nodes.
 */
node_id *tree_merge(struct trie *paths, struct tree tree, tree_labeller *label, void *context);

/*
 * The largest rise that is not noise, in the whole or in one row's self weight, as a percentage of
 * the whole before. Sets `*row` to that row, or to NULL for the whole. 0 if nothing rose.
 */
double comparison_worst_rise(struct comparison *comparison, const struct table_row **row);

/* After minus before, for weight_change_text(). */
double change_amount(const struct change *change);

/* The change as a percentage of what was before; infinite for something new. */
double change_percent(const struct change *change);

#endif
