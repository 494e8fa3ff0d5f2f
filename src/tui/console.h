/* The user's side of the event loop: keys and signals in, frames out. */
#ifndef STACKTOP_TUI_CONSOLE_H
#define STACKTOP_TUI_CONSOLE_H

#include "tui/display.h"
#include "tui/signals.h"
#include "tui/tui.h"
#include "view/action.h"

struct console {
    struct keymap keymap;
    struct palette palette;
    struct signals signals;
    struct display *display; /* NULL until console_take_terminal() */
    int keyboard;
    struct buffer typed; /* bytes not yet decoded */
    uint64_t typed_at;
    bool dirty; /* the terminal needs a new frame; the caller sets and clears it too */
    bool ended; /* by a signal, or because the terminal has gone */
};

/* Fails with a usage error if console_open() would refuse the keys or colours. */
bool console_check_options(const struct tui_options *options, struct error *error);

/* Reads the keys and colours of the options, and takes over the signals. */
bool console_open(struct console *console, const struct tui_options *options, struct error *error);

/* Puts the screen up and starts to read keys. */
bool console_take_terminal(struct console *console, bool ascii, struct error *error);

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
