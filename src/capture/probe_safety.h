/*
 * A return probe replaces the return address on the stack, which breaks any code that reads it.
 * This decides where that is safe. Jumps by longjmp are: the kernel drops the frames they skip.
 */
#ifndef STACKTOP_CAPTURE_PROBE_SAFETY_H
#define STACKTOP_CAPTURE_PROBE_SAFETY_H

#include "capture/target_symbol.h"

/* What the code of a target does with its stacks. */
struct stack_habits {
    const char *runtime; /* the name of one that walks or moves stacks by itself, or NULL */
    bool switches_stacks;
    bool throws;
    bool cancels_threads;
    bool is_incomplete; /* a file is not loaded yet, so nothing is known of its process */
};

/* Looks through all the images. */
struct stack_habits stack_habits_of(struct target_images *images);

/* Why returns from this function must not be probed, or NULL if they may. */
const char *probe_return_hazard(const struct stack_habits *habits,
                                const struct image_symbol *function);

/* The ELF address to probe so that each call counts once. */
uint64_t probe_entry_address(const struct image_symbol *function);

#endif
