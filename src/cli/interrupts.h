/* SIGINT, SIGTERM and SIGHUP, taken as events so that a run can end in good order. */
#ifndef STACKTOP_CLI_INTERRUPTS_H
#define STACKTOP_CLI_INTERRUPTS_H

#include <stdbool.h>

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
