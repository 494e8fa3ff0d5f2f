/* Turns the samples of function probes and of the system call tracepoints into traced calls. */
#ifndef STACKTOP_COLLECT_CALLS_CALLS_H
#define STACKTOP_COLLECT_CALLS_CALLS_H

#include "base/rate_limit.h"
#include "binary/code/function_exits.h"
#include "collect/calls/calls_callers.h"
#include "collect/calls/calls_open.h"
#include "collect/calls/calls_tally.h"

#define EVENT_PREFIX_CALLS "calls:"
#define EVENT_NAME_SYSTEM_CALLS "syscalls"

/* What the counters of one run share. */
struct call_log {
    struct ingest *ingest;
    struct emitter *emitter;
    bool lists_calls; /* emit RECORD_CALL, as far as `listing` allows */
    bool cut_listing;
    struct rate_limit listing;
    struct open_calls open;
    struct intern event_names;
    VEC(event_id) events; /* by the id of the name, from 1 */
    uint32_t last_function;
};

/* The three events of a probe deliver to these. Entries and exits need callers_ask_for_site(). */
struct call_handlers {
    struct ingest_handler entry;
    struct ingest_handler exit;
    struct ingest_handler stack;
};

struct call_exit {
    struct function_exit code;
    bool is_beyond;   /* in a function that the probed one may jump to */
    bool is_followed; /* a tail jump to a function whose exits are probed too */
};

/*
 * Samples of user code bring PERF_SAMPLE_RAW with these 64-bit values. At an exit: its position in
 * `exits`, and the CPU's flags. Then, in Go: the goroutine, and the bounds of its stack.
 */
struct function_counter {
    struct call_handlers handlers;
    struct call_log *log;
    uint32_t number;
    bool is_timed; /* exits will come */
    bool in_kernel;
    uint16_t machine;
    VEC(struct call_exit) exits;
    bool follows_jumps;           /* the exits beyond it will come too */
    struct rate_limit stray_pace; /* for hits of those by other calls */
    bool has_too_many_strays;
    bool told_of_jumps;
    bool has_opened_calls;
    bool has_ended_calls;
    struct rate_limit pace;
    bool is_too_fast; /* `pace` ran out */
    struct call_tally tally;
    struct caller_table callers;
};

/* Exits come with PERF_SAMPLE_RAW of raw_syscalls:sys_exit. */
struct syscall_counter {
    struct call_handlers handlers;
    struct call_log *log;
    uint32_t flags;   /* enum calls_flag, for all of them */
    struct map index; /* (number, is 32-bit) to a position in `tallies`, from 1 */
    VEC(struct call_tally) tallies;
    struct caller_table callers;
};

/* An empty log. */
struct call_log call_log_make(struct ingest *ingest, struct emitter *emitter);

/* The stream's event for calling stacks of this name, defined once however often it is traced. */
event_id call_log_event(struct call_log *log, const char *name);

/* Whether a call that starts now goes into the listing. */
bool call_log_admits(struct call_log *log, uint64_t time);

/* Puts a call into the listing, if it was admitted. A duration of 0 is unknown. */
void call_log_list(struct call_log *log, const struct open_call *call, uint64_t duration);

/* Releases a log, after its counters. */
void call_log_free(struct call_log *log);

/* Prepares a counter, which must not move. It emits nothing before its first sample or send. */
void function_counter_init(struct function_counter *counter, struct call_log *log, const char *name,
                           bool in_kernel);

/* Emits what has been counted. */
void function_counter_send(struct function_counter *counter, uint64_t now);

/* Emits what is left, and releases the memory. */
void function_counter_finish(struct function_counter *counter, uint64_t now);

/* Prepares a counter, which must not move, and marks in the stream that counting starts. */
void syscall_counter_init(struct syscall_counter *counter, struct call_log *log);

/* Emits what has been counted. */
void syscall_counter_send(struct syscall_counter *counter, uint64_t now);

/* Emits what is left, marks that counting has stopped, and releases the memory. */
void syscall_counter_finish(struct syscall_counter *counter, uint64_t now);

#endif
