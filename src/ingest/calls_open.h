/* The traced calls that each thread has entered and not yet left. */
#ifndef STACKTOP_INGEST_CALLS_OPEN_H
#define STACKTOP_INGEST_CALLS_OPEN_H

#include "base/registry.h"

#include <stdbool.h>

struct open_call {
    uint32_t function; /* any number that tells the probes apart */
    bool is_listed;
    uint64_t time;
    uint64_t frame; /* the stack pointer after its return; 0 in the kernel */
    uint64_t return_address;
    uint64_t recursive; /* the time of the finished calls of the same function inside it */
};

struct calling_thread {
    VEC(struct open_call) calls; /* the outermost first */
    struct open_call latest;     /* the last to begin or end, timed or not */
    bool latest_has_ended;
    uint64_t system_call_time; /* 0 outside a system call */
    uint64_t system_call_site;
    bool is_32_bit;
};

/* Starts zeroed. */
struct open_calls {
    struct registry threads; /* of struct calling_thread, by tid */
};

/* A thread's state, which is made if need be. */
struct calling_thread *open_calls_thread(struct open_calls *open, uint32_t tid);

/*
 * Drops the calls that a new one shows to have ended unseen, as by longjmp. In a tail call, it
 * replaces the kernel's trampoline in `call->return_address` with the true address.
 */
void open_calls_settle(struct calling_thread *thread, struct open_call *call);

/* Notes an entry, after open_calls_settle(). Only a timed call stays open. */
void open_calls_enter(struct calling_thread *thread, struct open_call call, bool is_timed);

/* Finds and ends the call that returns with the stack pointer `sp`. False if none was seen. */
bool open_calls_leave(struct calling_thread *thread, uint32_t function, uint64_t sp,
                      struct open_call *call);

/* Tells the nearest open call of `function`, if any, of one inside it that took this long. */
void open_calls_note_recursion(struct calling_thread *thread, uint32_t function, uint64_t duration);

/* The return address that a return probe has replaced in this frame, or 0. */
uint64_t open_calls_return_address(const struct open_calls *open, uint32_t tid, uint64_t frame);

/*
 * The call whose entry or return a thread is making, when it is in the kernel's page for probes
 * with the stack pointer `sp`. NULL unless exactly one call fits.
 */
const struct open_call *open_calls_in_passage(const struct open_calls *open, uint32_t tid,
                                              uint64_t sp);

/* Forgets a thread's calls, after which no return is paired with an earlier entry. */
void open_calls_clear(struct calling_thread *thread);

/* Forgets which system calls are under way and, with `functions_too`, which functions. */
void open_calls_distrust(struct open_calls *open, bool functions_too);

/* Forgets a thread. */
void open_calls_forget(struct open_calls *open, uint32_t tid);

/* Releases the memory. */
void open_calls_free(struct open_calls *open);

#endif
