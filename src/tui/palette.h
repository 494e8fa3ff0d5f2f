/* How each role looks. */
#ifndef STACKTOP_TUI_PALETTE_H
#define STACKTOP_TUI_PALETTE_H

#include "base/error.h"
#include "view/widgets/role.h"

enum {
    COLOUR_DEFAULT = -1
};

/* Colours are numbered as in xterm, from 0 to 255. */
struct look {
    short foreground;
    short background;
    bool bold;
    bool dim;
    bool reverse;
    bool underline;
};

struct palette {
    struct look looks[ROLE_COUNT];
};

/* Loads "dark" (also for NULL), "light", "colour-blind" or "none". */
bool palette_load(struct palette *palette, const char *name, struct error *error);

/* Applies ROLE=LOOK, such as "selected=bold white on 24". */
bool palette_change(struct palette *palette, const char *change, struct error *error);

/* The nearest of the eight basic colours. */
short palette_basic_colour(short colour);

#endif
