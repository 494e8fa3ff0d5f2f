/* The names that the threading module knows threads by. */
#ifndef STACKTOP_RUNTIME_PYTHON_THREAD_NAMES_H
#define STACKTOP_RUNTIME_PYTHON_THREAD_NAMES_H

#include "runtime/python/objects.h"
#include "runtime/python/snapshot.h"

/* Starts zeroed. */
struct python_threads {
    struct map look_of_tid;
    VEC(struct name_look) looks;
};

/* Gives a sample's thread its name, or a new one, if it is time to look. Not the main thread. */
void python_threads_name(struct python_threads *threads, struct python_heap heap,
                         struct python_camera *camera, const struct runtime_sample *sample);

/* Releases the memory. */
void python_threads_free(struct python_threads *threads);

#endif
