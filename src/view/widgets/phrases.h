/* A line made of phrases, of which the least important are left out until the rest fit. */
#ifndef STACKTOP_VIEW_WIDGETS_PHRASES_H
#define STACKTOP_VIEW_WIDGETS_PHRASES_H

#include "view/widgets/grid.h"

enum {
    MOST_PHRASES = 16
};

struct phrase {
    char text[256];
    enum role role;
    int rank; /* the highest is left out first, and 0 never */
};

/* Starts zeroed. */
struct phrases {
    struct phrase items[MOST_PHRASES];
    size_t count;
};

/* Appends a phrase. */
PRINTF_LIKE(4, 5)
void phrases_add(struct phrases *phrases, int rank, enum role role, const char *format, ...);

/* Writes those that fit, with gaps between them. */
void phrases_draw(struct phrases *phrases, struct pen *pen);

#endif
