/* Finds the runtime of each live process, and lets it take part in that process's stacks. */
#ifndef STACKTOP_RUNTIME_RUNTIMES_H
#define STACKTOP_RUNTIME_RUNTIMES_H

#include "runtime/runtime.h"

/* Starts zeroed, and must not move. */
struct runtimes {
    struct tasks *tasks; /* NULL until it is opened, and then nothing is ever found */
    struct task_slot slot;
    struct script_names names;
    struct map row_of_module; /* by the module's key: its runtime's row + 2, or 1 for none */
    place_list native;
};

/* A runtime at work in one process. */
struct hosted_runtime {
    const struct runtime *kind;
    void *state;
    struct runtime_host host;
    struct runtime_sample sample; /* the one that is being walked */
    struct frame_stepper stepper;
};

/* Starts to look for runtimes in the tasks, which must be live. */
void runtimes_open(struct runtimes *runtimes, struct tasks *tasks);

/* The runtime of a thread's process, or NULL. It is looked for whenever the mappings have changed.
 */
struct hosted_runtime *runtimes_find(struct runtimes *runtimes, const struct thread *thread);

/*
 * As runtimes_find(), before a walk. The sample needs its fields up to `input`, which gets the
 * runtime's stepper.
 */
struct hosted_runtime *runtimes_begin(struct runtimes *runtimes, struct runtime_sample sample);

/*
 * After the walk: puts script frames among the last of `places`, which are those of the
 * unwinder's frames.
 */
void runtimes_expand(struct runtimes *runtimes, struct hosted_runtime *hosted,
                     const struct unwinder *unwinder, place_list *places, bool *is_truncated);

/* Releases everything. Call it before the tasks are freed. */
void runtimes_close(struct runtimes *runtimes);

#endif
