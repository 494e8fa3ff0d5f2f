/* Steps by libunwind's remote interface, over the same copy of the stack and the same files. */
#ifndef STACKTOP_UNWIND_LIBUNWIND_STEP_H
#define STACKTOP_UNWIND_LIBUNWIND_STEP_H

#include "unwind/step.h"

/*
 * Steps to the caller. With `resume`, the previous step was libunwind's too, and it carries on
 * with the registers that it has restored. WALK_BAD_RULE if it cannot serve: for code of another
 * architecture, or a file without a search table.
 */
enum walk_end libunwind_step(struct walk *walk, bool resume);

/* Releases the state that libunwind_step() keeps in an unwinder. Accepts NULL. */
void libunwind_free(struct libunwind *state);

#endif
