/* What the probes of one run share, and how their counts and single calls go into the stream. */
#ifndef STACKTOP_COLLECT_CALLS_CALL_LOG_H
#define STACKTOP_COLLECT_CALLS_CALL_LOG_H

#include "base/histogram.h"
#include "base/rate_limit.h"
#include "collect/calls/open_calls.h"
#include "ingest/ingest.h"
#include "process/tasks.h"

struct calling_thread {
    uint64_t probed_frame; /* these two are of the last probe that it hit */
    uint64_t probed_return_address;
    uint64_t system_call_time; /* 0 outside a system call */
    uint64_t system_call_site;
    bool is_32_bit;
};

/* Starts by call_log_make(), and must not move once it is used. */
struct call_log {
    struct ingest *ingest;
    struct emitter *emitter;
    uint64_t time_filter; /* shorter calls are not listed */
    struct rate_limit listing;
    struct intern call_names;
    VEC(struct slowest_calls) slowest; /* by the id of the name, from 1 */
    VEC(struct held_call) held;        /* a ring of those that `listing` had no room for */
    size_t held_count;                 /* ever */
    struct open_calls open;
    struct task_slot slot; /* of struct calling_thread */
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

/*
 * Sums the calls of one function or system call between two of its RECORD_CALLS. Starts zeroed but
 * for `name`, which it owns, `flags` and `callers`.
 */
struct call_tally {
    char *name;
    uint32_t flags; /* enum calls_flag */
    event_id callers;
    uint64_t count;

    uint64_t total;
    uint64_t longest;
    struct histogram latencies;
    VEC(struct tally) errors;
    bool was_sent;
    uint32_t sent_flags;
};

/* An empty log. */
struct call_log call_log_make(struct ingest *ingest, struct emitter *emitter);

/* The state of a record's thread, which is made if need be. */
struct calling_thread *call_log_thread(struct call_log *log, const struct perf_record *record);

/* Notes that a record's thread is passing through a probe, and where it will come out. */
void call_log_note_probe(struct call_log *log, const struct perf_record *record, uint64_t frame,
                         uint64_t return_address);

/* Forgets which system calls are under way and, with `functions_too`, which functions. */
void call_log_distrust(struct call_log *log, bool functions_too);

/* The stream's event for calling stacks of this name, defined once however often it is traced. */
event_id call_log_event(struct call_log *log, const char *name);

/*
 * Offers a call that has ended to the listing. That takes as many as its rate allows and, beyond
 * those, the slowest of each name with the calls inside and around them. A duration of 0 is
 * unknown.
 */
void call_log_list(struct call_log *log, const struct open_call *open, uint64_t duration);

/* Releases a log, after its probes. */
void call_log_free(struct call_log *log);

/* Notes how long a call took. The part spent in calls of itself is in the total already. */
void call_tally_time(struct call_tally *tally, uint64_t duration, uint64_t recursive);

/* Notes that a call failed with an errno. */
void call_tally_fail(struct call_tally *tally, uint32_t number);

/* Emits what is new, if anything, and starts again from zero. The first record may be empty. */
void call_tally_send(struct call_tally *tally, struct emitter *emitter, uint64_t time);

/* Releases the memory. */
void call_tally_free(struct call_tally *tally);

#endif
