/* Reads the frames of a thread that is not running, from outside its process. */
#ifndef STACKTOP_RUNTIME_PYTHON_SNAPSHOT_H
#define STACKTOP_RUNTIME_PYTHON_SNAPSHOT_H

#include "runtime/python/chain.h"
#include "runtime/runtime.h"

/* Remembers threads and code objects, for any number of processes. It belongs to one thread. */
struct python_camera;

struct python_subject {
    const struct python_probe *probe;
    struct target_memory *memory;
    uint32_t pid;
    uint32_t tid;
    uint64_t time; /* now */
};

struct python_camera *python_camera_new(void);

/* The thread's chain, which is empty if it runs no Python. Valid until the next call. */
const struct python_chain *python_camera_take(struct python_camera *camera,
                                              const struct python_subject *subject);

struct python_root {
    uint64_t frame; /* the outermost one that has code, or 0 */
    uint64_t handle;
};

/* Where a thread's chain ends. It may be running, so the caller must check what it finds there. */
struct python_root python_camera_find_root(struct python_camera *camera,
                                           const struct python_subject *subject);

/* Whether the thread is still at the instruction at which the last chain began. */
bool python_camera_saw_no_move(struct python_camera *camera);

/* The fingerprint that a code object has now, as in a link. */
uint64_t python_camera_fingerprint(struct python_camera *camera,
                                   const struct python_subject *subject, uint64_t code);

/* Accepts NULL. */
void python_camera_free(struct python_camera *camera);

#endif
