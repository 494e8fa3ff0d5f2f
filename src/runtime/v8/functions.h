/* From a SharedFunctionInfo to a name, a script and a line. */
#ifndef STACKTOP_RUNTIME_V8_FUNCTIONS_H
#define STACKTOP_RUNTIME_V8_FUNCTIONS_H

#include "runtime/v8/heap.h"

struct v8_script {
    v8_value object; /* where it was last seen */
    char *path;
    int32_t first_line, first_column; /* from 0 */
    VEC(uint32_t) line_starts;        /* empty if the source cannot be read */
};

/* Starts zeroed but for its first two fields. */
struct v8_functions {
    struct v8_heap *heap;
    struct script_names *names;
    VEC(struct v8_script) scripts;
    struct map script_numbers;
    size_t script_bytes;
    struct map first_namesakes; /* a name and a path to a hash of where that function starts */
    struct buffer name, path;
};

/* The frame of a function at a character of its script, or at its start if that is negative. */
bool v8_function_place(struct v8_functions *functions, v8_value shared, int32_t character,
                       struct code_place *place);

/* Releases the memory. */
void v8_functions_free(struct v8_functions *functions);

#endif
