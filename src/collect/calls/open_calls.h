/*
 * The traced calls that have been entered and not yet left. A call is known by its frame, so an
 * exit can only ever end the call that it belongs to, whatever became of the calls around it.
 */
#ifndef STACKTOP_COLLECT_CALLS_OPEN_CALLS_H
#define STACKTOP_COLLECT_CALLS_OPEN_CALLS_H

#include "base/containers/registry.h"

#include <stdbool.h>

/* What a call's entry and its exit have in common, but for `tid`, which a coroutine may change. */
struct call_place {
    uint32_t function; /* any number but 0 that tells the probes apart */
    uint32_t pid;
    uint32_t tid;
    uint64_t goroutine; /* or 0 */
    uint64_t frame;     /* is lower for a callee; 0 in the kernel, where calls pair by order */
};

struct open_call {
    struct call_place place;
    const char *name; /* borrowed */
    uint64_t time;
    uint64_t return_address;
    uint64_t recursive; /* the time of the finished calls of the same function inside it */
    uint64_t jumped_at; /* to a function that returns in its place; or 0 */
    uint32_t depth;
    bool is_listed;     /* it must be, since a call inside it was */
    bool is_restarting; /* it is about to pass its entry again */

    uint64_t serial;
    struct call_nest *nest; /* NULL once it seems to have been left */
};

/* Starts zeroed but for `abandon`. */
struct open_calls {
    /* Sees each call that is given up without an exit. May be NULL. */
    void (*abandon)(struct open_calls *open, const struct open_call *call);
    struct registry calls; /* of struct open_call, by place */
    struct registry nests; /* of struct call_nest, by thread or goroutine */
    uint64_t last_serial;
};

/* How many open calls are around one that begins now. */
uint32_t open_calls_depth(struct open_calls *open, struct call_place place,
                          uint64_t return_address);

/* Opens a call, and gives up any that had its place. */
void open_calls_enter(struct open_calls *open, struct open_call call);

/* The call that is open at a place, or NULL. */
struct open_call *open_calls_find(const struct open_calls *open, struct call_place place);

/* Sets `is_listed` in the calls around one that is open, if it is. */
void open_calls_list_outer(const struct open_call *call);

/* Ends and frees a call that took this long. Returns the part spent in calls of its function. */
uint64_t open_calls_leave(struct open_calls *open, struct open_call *call, uint64_t duration);

/* Frees a call whose end was not seen. */
void open_calls_give_up(struct open_calls *open, struct open_call *call);

/* Gives up the calls of a function. */
void open_calls_forget_function(struct open_calls *open, uint32_t function);

/* Gives up the calls of a thread that has exited or exec'd. */
void open_calls_forget_thread(struct open_calls *open, uint32_t tid);

/* Gives up every call. */
void open_calls_forget_all(struct open_calls *open);

/* Releases the memory. */
void open_calls_free(struct open_calls *open);

#endif
