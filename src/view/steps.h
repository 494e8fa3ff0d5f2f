/* The ways in which the user has narrowed the profile, in order, so that Esc can undo each. */
#ifndef STACKTOP_VIEW_STEPS_H
#define STACKTOP_VIEW_STEPS_H

#include "base/containers/intern.h"
#include "view/views/tree_path.h"

enum step_kind {
    STEP_FILTER,
    STEP_RANGE,
    STEP_ZOOM, /* of the tree and the icicle */
    STEP_SEARCH,
    STEP_BASELINE,
};

struct step {
    enum step_kind kind;
    const char *label;          /* what the screen says while it is in force */
    struct filter filter;       /* STEP_FILTER */
    struct time_range range;    /* STEP_RANGE and STEP_BASELINE: what to show; `to` 0 is open */
    struct time_range baseline; /* STEP_BASELINE: what to compare it with */
    struct tree_path path;      /* STEP_ZOOM */
};

/* Starts zeroed. */
struct steps {
    VEC(struct step) list;
    struct intern strings; /* outlive their steps, since an analysis may still borrow them */
};

/* Appends a step. Copies its strings and takes over its path. */
void steps_push(struct steps *steps, struct step step);

/* The latest step of a kind, or NULL. Valid until the steps change. */
const struct step *steps_latest(const struct steps *steps, enum step_kind kind);

/* The latest filter of a kind, or NULL. With `text`, only one that has this text. */
const struct step *steps_filter(const struct steps *steps, enum filter_kind kind, const char *text);

/* Undoes one of the steps. */
void steps_remove(struct steps *steps, const struct step *step);

/* Undoes every step of a kind. */
void steps_remove_all(struct steps *steps, enum step_kind kind);

/* Releases the memory and leaves no steps. */
void steps_free(struct steps *steps);

#endif
