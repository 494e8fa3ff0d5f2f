/* Finds the functions to probe, also in the programs that a launched wrapper is about to run. */
#ifndef STACKTOP_COLLECT_CALLS_FUNCTION_LOOKUP_H
#define STACKTOP_COLLECT_CALLS_FUNCTION_LOOKUP_H

#include "perf/target.h"
#include "process/target_symbol.h"

/* Starts zeroed, apart from the first three fields. */
struct function_lookup {
    struct target *target;
    char *const *command; /* that the target was launched with, or NULL */
    bool reaches_later;   /* a probe can be put in a file that is not loaded yet */

    struct target_images images;
    const char *wrapper; /* the name of the loaded program, if it mainly runs others; else NULL */
    bool has_tried_arguments;
    image_symbols functions;
    VEC(const char *) requests; /* the text that found each function */
};

/* Adds the functions that `text`, which is borrowed, matches. Fails if there are none. */
bool function_lookup_add(struct function_lookup *lookup, const char *text, struct error *error);

/* Whether the function at `index` may not be the one meant, as a wrapper or its library has it. */
bool function_lookup_is_doubtful(const struct function_lookup *lookup, size_t index);

/* What to do about a function that a wrapper hides. */
const char *function_lookup_cure(const struct function_lookup *lookup);

/* Releases the functions and their images. */
void function_lookup_free(struct function_lookup *lookup);

#endif
