/* What a cell means. A palette turns roles into colours, so views never name one. */
#ifndef STACKTOP_VIEW_WIDGETS_ROLE_H
#define STACKTOP_VIEW_WIDGETS_ROLE_H

enum role {
    ROLE_TEXT,
    ROLE_DIM,
    ROLE_STRONG,
    ROLE_HEADING, /* the bar of column titles */
    ROLE_SELECTED,
    ROLE_KEY,
    ROLE_GOOD,
    ROLE_WARNING,
    ROLE_HOT,  /* a large share */
    ROLE_WARM, /* a share worth a look */
    ROLE_USER,
    ROLE_OWN, /* these four are the origins of functions */
    ROLE_SCRIPT,
    ROLE_LIBRARY,
    ROLE_KERNEL,
    ROLE_WAIT,
    ROLE_MATCH,
    ROLE_FILTER,
    ROLE_SLOWER,
    ROLE_FASTER,
    /* Filled boxes of the icicle. Neighbours are told apart by the shades of one kind. */
    ROLE_BOX_USER,
    ROLE_BOX_USER_2,
    ROLE_BOX_USER_3,
    ROLE_BOX_LIBRARY,
    ROLE_BOX_LIBRARY_2,
    ROLE_BOX_KERNEL,
    ROLE_BOX_KERNEL_2,
    ROLE_BOX_JIT,
    ROLE_BOX_JIT_2,
    ROLE_BOX_WAIT,
    ROLE_BOX_PLAIN,
    ROLE_BOX_MATCH,
    ROLE_BOX_SLOWER,
    ROLE_BOX_FASTER,
    ROLE_BOX_SELECTED,
    ROLE_COUNT,
};

#endif
