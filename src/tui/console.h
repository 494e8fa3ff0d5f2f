/* The user's side of the event loop: keys and signals in, frames out. */
#ifndef STACKTOP_TUI_CONSOLE_H
#define STACKTOP_TUI_CONSOLE_H

#include "tui/display.h"
#include "tui/signals.h"
#include "view/widgets/key.h"

struct console {
    struct signals signals;
    struct display *display; /* NULL until console_take_terminal() */
    int keyboard;
    struct buffer typed; /* bytes not yet decoded */
    uint64_t typed_at;
    bool dirty; /* the terminal needs a new frame; the caller sets and clears it too */
    bool ended; /* by a signal, or because the terminal has gone */
};

/* Takes over the signals. */
bool console_open(struct console *console, struct error *error);

/* Puts the screen up and starts to read keys. */
bool console_take_terminal(struct console *console, const struct palette *palette, bool ascii,
                           struct error *error);

/*
 * Sleeps until there is a key or a signal, `descriptor` (or -1) is readable, or the monotonic clock
 * reaches `deadline`. Returns whether the descriptor is readable.
 */
bool console_wait(struct console *console, int descriptor, uint64_t deadline);

/* Takes the next keystroke, if a whole one has arrived. */
bool console_next_key(struct console *console, struct keystroke *stroke);

/* Restores the terminal and the signals. */
void console_close(struct console *console);

#endif
