/* What the two files of the screen share. */
#ifndef STACKTOP_VIEW_SCREEN_STATE_H
#define STACKTOP_VIEW_SCREEN_STATE_H

#include "view/layout.h"
#include "view/screen.h"

struct screen {
    struct scene scene;
    struct deck deck;
    struct layout layout;
    enum action prompt; /* the action that the user is typing for, or ACTION_NONE */
    struct buffer typed;
    const char *to_annotate; /* until that function has been found */
    uint64_t state_seen;     /* state_digest() at the last refresh */
    uint64_t reply_seen;     /* a hash of the sampler's latest reply */
    uint64_t message_since;  /* in the run's own time; 0 without a message */
    bool dragging;
};

/* The operations of the view in front. */
static inline const struct view_type *front_type(const struct screen *screen)
{
    return deck_type(screen->deck.front);
}

/* Brings the answer and the view in front up to date with the question. */
static inline void settle(struct screen *screen)
{
    deck_settle(&screen->deck, &screen->scene);
}

#endif
