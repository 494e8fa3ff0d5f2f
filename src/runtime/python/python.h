/*
 * CPython. Its frames lie on the heap and change within microseconds, so a running sample has them
 * only if a collector captured a `struct python_chain` at that moment. Sleepers are read here.
 */
#ifndef STACKTOP_RUNTIME_PYTHON_PYTHON_H
#define STACKTOP_RUNTIME_PYTHON_PYTHON_H

#include "runtime/python/layout.h"

extern const struct runtime python_runtime;

/* A state for python_runtime, as its `detect` makes once it knows the layout and the evaluator. */
void *python_state_new(const struct runtime_host *host, const struct python_layout *layout,
                       uint64_t evaluator, uint64_t evaluator_size);

/* The probe of a state, or NULL for an unknown build. */
const struct python_probe *python_probe_of(const void *state);

/* The probe of a state the first time that it is asked for; else NULL, as for an unknown build. */
const struct python_probe *python_claim_probe(void *state);

/* Where _PyRuntime lies, which holds the main interpreter's GIL. */
struct python_statics {
    uint64_t start;
    uint64_t size;
};

struct python_statics python_statics_of(const struct runtime_host *host);

#endif
