/*
 * Turns a terminal's bytes into keystrokes. Terminfo lists one encoding per key, which is often not
 * the one that arrives through tmux or ssh, and curses hands on an unlisted one as Esc and letters,
 * each of which is a command here. So every common encoding is known, and the rest is swallowed.
 */
#ifndef STACKTOP_TUI_DECODE_H
#define STACKTOP_TUI_DECODE_H

#include "view/widgets/key.h"

#include <stddef.h>

/*
 * Decodes the first keystroke of `size` bytes, at least one, and returns how many it took. The key
 * is PRESS_NONE if they mean nothing to us. Returns 0 if the bytes may be the start of something
 * longer, unless `final` says that no more are coming.
 */
size_t decode_keystroke(const char *bytes, size_t size, bool final, struct keystroke *stroke);

#endif
