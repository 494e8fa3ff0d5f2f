/* Finds the runtime of each live process, and lets it take part in that process's stacks. */
#ifndef STACKTOP_RUNTIME_RUNTIMES_H
#define STACKTOP_RUNTIME_RUNTIMES_H

#include "runtime/runtime.h"

/* Frames on the heap, in their runtime's own form, as a thread had them at a sample. */
struct frame_capture {
    uint32_t tid;
    uint64_t time;
    struct cursor bytes;
};

/* A frame that is to be hidden, by its indices. */
struct own_frame {
    size_t place;
    size_t frame;
};

/* Starts zeroed, and must not move. */
struct runtimes {
    struct tasks *tasks; /* NULL until it is opened, and then nothing is ever found */
    struct task_slot slot;
    struct script_names names;
    struct map row_of_module; /* by the module's key: its runtime's row + 2, or 1 for none */
    struct frame_capture offered;
    struct map twin_of_module; /* by id: that of the same file with MODULE_IS_RUNTIME */
    VEC(struct own_frame) own;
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

/* Offers a capture to the sample that it is of. Its bytes are borrowed until the next offer. */
void runtimes_offer(struct runtimes *runtimes, struct frame_capture capture);

/*
 * As runtimes_find(), before a walk. The sample needs its fields up to `input`, which gets the
 * runtime's stepper.
 */
struct hosted_runtime *runtimes_begin(struct runtimes *runtimes, struct runtime_sample sample);

/* After the walk: appends the places of the unwinder's frames, with script frames among them. */
void runtimes_expand(struct runtimes *runtimes, struct hosted_runtime *hosted,
                     const struct unwinder *unwinder, place_list *places, bool *is_truncated);

/* Releases everything. Call it before the tasks are freed. */
void runtimes_close(struct runtimes *runtimes);

#endif
