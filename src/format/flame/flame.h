/*
 * The call tree that folded text and flame graphs show. Frames are told apart by name and kind
 * alone, so it also lines up two profiles of different builds.
 */
#ifndef STACKTOP_FORMAT_FLAME_FLAME_H
#define STACKTOP_FORMAT_FLAME_FLAME_H

#include "base/containers/intern.h"
#include "format/format.h"
#include "profile/query/analysis.h"
#include "profile/query/namesakes.h"
#include "profile/query/origin.h"

enum flame_side {
    FLAME_NOW,
    FLAME_BEFORE, /* the baseline */
    FLAME_SIDES,
};

struct flame_cost {
    uint64_t self; /* these two are on the flame's scale */
    uint64_t total;
    uint64_t samples; /* here and in the children */
};

/* What a function costs on each side, in all its stacks together. */
struct flame_change {
    uint64_t cost[FLAME_SIDES];
    bool is_clear; /* more than noise */
    bool is_self;  /* these are self costs, since only they have clearly changed */
};

/* What is known of all the frames with one label. */
struct flame_label {
    const char *text;   /* as the labeller wrote it */
    const char *name;   /* of the first such function */
    const char *module; /* "" if unknown, or if there are several */
    uint32_t flags;     /* enum frame_flag */
    enum origin origin;
    struct flame_change change;
};

/* Node 0 is the root, and has the label 0, named "all". Parents come before children. */
struct flame_node {
    uint32_t parent;
    uint32_t first_child;
    uint32_t next_sibling; /* in no particular order */
    uint32_t label;
    struct flame_cost cost[FLAME_SIDES];
    bool changed; /* by more than noise, or by an amount that cannot be judged */
};

struct flame {
    VEC(struct flame_node) nodes;
    VEC(struct flame_label) labels;
    struct totals totals;      /* of FLAME_NOW */
    struct event_record scale; /* the name, unit and decimals of the costs */
    bool counts_samples;
    bool compares;
    bool inverted;
    bool per_second;
    struct intern texts;
    struct namesakes namesakes;
};

/* Appends the label of a frame. Frames with equal labels merge under one parent. */
typedef void flame_labeller(struct buffer *out, const char *name, const struct function *function,
                            uint32_t flags);

/* Builds the tree of a request, with thread names as roots. Free it also after a failure. */
bool flame_build(struct flame *flame, const struct export_request *request, flame_labeller *label,
                 struct error *error);

/* Releases the tree. */
void flame_free(struct flame *flame);

#endif
