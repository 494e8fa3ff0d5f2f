/* SIGINT, SIGTERM and SIGHUP, taken as events so that a run can end in good order. */
#ifndef STACKTOP_CLI_INTERRUPTS_H
#define STACKTOP_CLI_INTERRUPTS_H

#include "base/clock.h"

#include <stdbool.h>

/* timeout(1) and sudo deliver one interrupt twice, within this time. */
#define INTERRUPT_ECHO_TIME (300 * MILLISECOND)
/* How long a run goes on after an interrupt, for a command or a pipe's far end to end by itself. */
#define INTERRUPT_GRACE (2 * SECOND)

struct interrupt {
    int number;
    bool from_terminal; /* so our whole process group got it too */
};

/* Holds these signals back from now on. */
void interrupts_block(void);

/* Lets them end the program again. */
void interrupts_unblock(void);

/* Blocks them, and returns a descriptor that is readable when one has come, or -1. */
int interrupts_open(void);

/* Takes a signal that has come. False if there is none. */
bool interrupts_take(int descriptor, struct interrupt *interrupt);

/* Ends the program by that signal. */
void interrupts_obey(struct interrupt interrupt);

#endif
