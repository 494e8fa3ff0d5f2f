/* Chooses the frames of a flame that a file of bounded size can hold, and puts them in order. */
#ifndef STACKTOP_FORMAT_FLAME_FLAME_LAYOUT_H
#define STACKTOP_FORMAT_FLAME_FLAME_LAYOUT_H

#include "format/flame/flame.h"

enum {
    LAYOUT_MOST_DRAWN = 8000, /* before any zoom, and without scripts */
    LAYOUT_MOST_ROWS = 2000,
    LAYOUT_NAME_BUDGET = 2 * 1024 * 1024, /* bytes of names that are kept whole */
};

struct placed_frame {
    uint32_t node;
    uint32_t depth;
    uint64_t start; /* the weight to its left */
    bool drawn;
};

/* Lets a search account for the frames that were left out. */
struct label_reach {
    uint64_t total;         /* of the stacks that have the label */
    uint64_t left_out;      /* of those in which no placed frame has it */
    uint64_t left_out_self; /* of those that end in it, in a frame that is not placed */
    double clear_rise;      /* in a comparison: the sum over its frames that clearly changed */
    bool placed;
    bool whole; /* its name is within the budget */
};

struct flame_layout {
    VEC(struct placed_frame) frames; /* depth first from the root, siblings in alphabetical order */
    struct label_reach *reach;       /* by label */
    uint64_t unsearchable;           /* weight of the stacks with a name that is not whole */
    uint32_t drawn_rows;
    size_t left_out; /* frames with weight that were not placed */
};

/* Places the widest frames. Those that weigh less than `least_drawn` wait for a zoom. */
void flame_layout_build(struct flame_layout *layout, const struct flame *flame, size_t most_frames,
                        double least_drawn);

/* Releases a layout. */
void flame_layout_free(struct flame_layout *layout);

#endif
