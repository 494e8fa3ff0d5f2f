/* Signals, taken as input while the screen is up, and the terminal's rescue after a crash. */
#ifndef STACKTOP_TUI_SIGNALS_H
#define STACKTOP_TUI_SIGNALS_H

#include "base/error.h"

#include <signal.h>
#include <termios.h>

enum signal_news {
    SIGNAL_NONE,
    SIGNAL_END,
    SIGNAL_SUSPEND,
    SIGNAL_CONTINUED,
    SIGNAL_RESIZED,
};

struct signals {
    int descriptor; /* readable when there is news */
    sigset_t earlier_mask;
    struct sigaction earlier_actions[NSIG];
};

/* Takes over the signals that would end, stop or resize us. Other threads must block them. */
bool signals_open(struct signals *signals, struct error *error);

/* The next piece of news. Never blocks. */
enum signal_news signals_next(struct signals *signals);

/* Stops the process as Ctrl-Z would, and returns once it is continued. */
void signals_suspend(void);

/* Gives the signals back. */
void signals_close(struct signals *signals);

/* Makes a crash or signals_rescue_terminal() write `undo` to the terminal, and set its `modes`. */
void signals_arm_rescue(const struct termios *modes, const char *undo);

/* Leaves the terminal alone again in a crash. */
void signals_disarm_rescue(void);

/* Puts the terminal back if the screen is up. Safe in a signal handler and from any thread. */
void signals_rescue_terminal(void);

#endif
