/* The whole names of Java threads, of which the kernel keeps 15 bytes. */
#ifndef STACKTOP_RUNTIME_HOTSPOT_THREAD_NAMES_H
#define STACKTOP_RUNTIME_HOTSPOT_THREAD_NAMES_H

#include "runtime/hotspot/vm.h"

/* Starts as `{.vm = vm}`. */
struct java_threads {
    const struct vm *vm;
    struct map attempts; /* by tid and short name */
};

/* Renames a thread whose name may have been cut, if the VM has a longer one that fits it. */
void java_threads_complete_name(struct java_threads *threads, struct thread *thread);

/* Releases the memory. */
void java_threads_free(struct java_threads *threads);

#endif
