/* What the two files of the Annotate view share. */
#ifndef STACKTOP_VIEW_VIEWS_ANNOTATE_STATE_H
#define STACKTOP_VIEW_VIEWS_ANNOTATE_STATE_H

#include "profile/annotate/annotation.h"
#include "view/view.h"

enum annotate_side {
    SIDE_SOURCE,
    SIDE_CODE,
    SIDE_COUNT,
};

/* A place of the cursor, in terms that outlast an update. */
struct annotate_place {
    function_id function;
    enum annotate_side side;
    uint64_t file_hash;
    uint32_t line;
    uint64_t address;
};

struct annotate_state {
    struct annotation annotation;
    struct list lists[SIDE_COUNT];
    int first_lines[SIDE_COUNT]; /* of the panes last drawn, for the mouse */
    enum annotate_side side;     /* where the keys act */
    bool is_placed;              /* the cursor has had something to go to */
    bool needs_centring;
    VEC(struct annotate_place) trail; /* where each followed call or jump was */
};

/* The rows of one side. */
static inline const listing *annotate_rows(const struct annotate_state *state,
                                           enum annotate_side side)
{
    return side == SIDE_SOURCE ? &state->annotation.source : &state->annotation.code;
}

/* The row under the cursor of one side, or NULL. */
static inline const struct listing_row *annotate_row(const struct annotate_state *state,
                                                     enum annotate_side side)
{
    const listing *rows = annotate_rows(state, side);
    return state->lists[side].cursor < rows->count ? &rows->items[state->lists[side].cursor] : NULL;
}

/* The view's `draw` and `describe`. */
void annotate_draw(void *view, struct scene *scene, struct pane pane);
void annotate_describe(void *view, struct scene *scene, struct pen *pen);

#endif
