/*
 * Tells a signal that went to our whole process group from one for us alone, which the kernel does
 * not. The witness is an idle member of the group, in which every signal stays pending.
 */
#ifndef STACKTOP_SAMPLER_LAUNCH_WITNESS_H
#define STACKTOP_SAMPLER_LAUNCH_WITNESS_H

#include <stdbool.h>
#include <sys/types.h>

/* A zeroed one, as when none could be started, sees nothing. */
struct witness {
    pid_t pid;
    int lifeline; /* it ends when this closes, and so never outlives us */
};

/* Starts one. */
struct witness witness_start(void);

/* Whether the group has been sent this signal. */
bool witness_saw(const struct witness *witness, int signal_number);

/* The same, after a moment's wait for it: timeout(1) signals its child first, then the group. */
bool witness_await(const struct witness *witness, int signal_number);

/* Ends it, and leaves it zeroed. */
void witness_close(struct witness *witness);

#endif
