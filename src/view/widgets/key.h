/* What the user pressed or clicked, free of any terminal's encoding. */
#ifndef STACKTOP_VIEW_WIDGETS_KEY_H
#define STACKTOP_VIEW_WIDGETS_KEY_H

#include "base/units.h"

#include <stdbool.h>

/* A Unicode character, or one of the values below. */
typedef uint32_t key_code;

#define PRESS_CONTROL(letter) ((key_code)(letter)&0x1f)

enum {
    PRESS_NONE = 0,
    PRESS_TAB = '\t',
    PRESS_ENTER = '\r',
    PRESS_ESCAPE = 0x1b,
    PRESS_BACKSPACE = 0x7f,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_SHIFT_LEFT,
    PRESS_SHIFT_RIGHT,
    PRESS_SHIFT_TAB,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_F1,
    PRESS_F12 = PRESS_F1 + 11,
    PRESS_WHEEL_UP,
    PRESS_WHEEL_DOWN,
    PRESS_CLICK,
    PRESS_RIGHT_CLICK,
    PRESS_DRAG,
    PRESS_RELEASE,
};

struct keystroke {
    key_code key;
    int x; /* where the mouse was, from 0 */
    int y;
};

/* A key as the help and the config file spell it: "k", "Space", "PgUp", "Ctrl-L", "F1". */
struct short_text key_name(key_code key);

/* The key with that name, or PRESS_NONE. Names longer than a character ignore case. */
key_code key_from_name(const char *name);

/* Whether the key stands for a character that can be typed into text. */
bool key_is_text(key_code key);

#endif
