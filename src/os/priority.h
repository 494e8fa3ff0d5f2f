/* Gets the sampler a CPU soon enough that the rings do not overflow. */
#ifndef STACKTOP_OS_PRIORITY_H
#define STACKTOP_OS_PRIORITY_H

#include "base/error.h"

#include <stdint.h>

/* Whether we may take this real-time priority. 0 stands for none, and is always allowed. */
bool priority_check(uint32_t priority, struct error *error);

/* Gives the calling thread that priority or, with 0, the best that an ordinary thread can have. */
bool priority_take(uint32_t priority, struct error *error);

/* Has the calling thread preempt others when it wakes, as far as an ordinary thread can. */
void priority_take_shortest_turns(void);

#endif
