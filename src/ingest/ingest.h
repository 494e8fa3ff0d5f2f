/*
 * Turns perf records into the stream: follows threads and address spaces, unwinds, and emits
 * samples. The caller feeds whole records in time order, straight from where they lie; nothing
 * here keeps a pointer into one. An ingest belongs to one thread.
 */
#ifndef STACKTOP_INGEST_INGEST_H
#define STACKTOP_INGEST_INGEST_H

#include "ingest/perf_record.h"
#include "runtime/runtimes.h"

struct ingest;
struct ingest_event;

/* Watches all records. Embed it and use CONTAINER_OF. Any function may be NULL. */
struct ingest_hooks {
    /*
     * Sees each record before anything else does: an exiting thread is still known, a new one not
     * yet. False drops it, as for a duplicate sample or a loss that is counted elsewhere. SWITCH
     * and THROTTLE records go no further in any case. It may correct a period.
     */
    bool (*admit)(struct ingest_hooks *hooks, struct perf_record *record);
    /* A walk ran out of stack because the kernel's copy stopped at this untouched page. */
    void (*stack_gap)(struct ingest_hooks *hooks, uint32_t pid, uint32_t tid, uint64_t address);
};

/* Takes over the samples of one event, which then emits nothing by itself. */
struct ingest_handler {
    void (*sample)(struct ingest_handler *handler, const struct perf_record *record);
};

struct ingest_options {
    /*
     * The records come from the running system, so files are opened through /proc: by a held
     * descriptor of each process's root, else its exe, else map_files.
     */
    bool live;
    bool libunwind_only; /* --call-graph libunwind */
    const char *symfs;   /* not live: where the profiled system's files are, or NULL */
    struct ingest_hooks *hooks;
};

/* An ingest that emits into `emitter`, which must outlive it. Strings are borrowed. */
struct ingest *ingest_new(const struct ingest_options *options, struct emitter *emitter);

/* Releases everything and closes the files. Accepts NULL. */
void ingest_free(struct ingest *ingest);

/* Where records that are not live were taken. */
struct ingest_origin {
    const char *machine; /* as uname -m; NULL or empty if unknown */
    bool is_this_host;
    bool is_this_kernel; /* the same host and release */
};

/* Says which architecture to unwind, and whether files without a build id can be trusted. */
void ingest_describe_origin(struct ingest *ingest, const struct ingest_origin *origin);

/* Gives the build id of a path, for mappings that do not carry one. */
void ingest_set_build_id(struct ingest *ingest, const char *path, struct build_id id);

/* False once a callchain has ended in a file that is not at hand, and so may be cut unmarked. */
bool ingest_judged_every_stack(const struct ingest *ingest);

/*
 * Asks in `attr` for the user registers that unwinding needs on this machine, and for
 * `dump_bytes` of stack. With 0 bytes, the kernel's callchain is the whole stack.
 */
void ingest_ask_for_stack(struct perf_event_attr *attr, uint32_t dump_bytes);

/*
 * Registers a kind of event. Its samples go to `handler` or, if that is NULL, into the stream
 * under `event`, weighted by their period. Events whose sample types differ must all have
 * PERF_SAMPLE_IDENTIFIER and sample_id_all. Give stream events EVENT_MARKS_CUTS.
 */
struct ingest_event *ingest_add_event(struct ingest *ingest, const struct perf_event_attr *attr,
                                      event_id event, struct ingest_handler *handler);

/* Says that records with this PERF_EVENT_IOC_ID belong to an event. */
void ingest_add_id(struct ingest *ingest, struct ingest_event *event, uint64_t id);

/* Forgets an event and its ids. Samples of it that still arrive are dropped. */
void ingest_remove_event(struct ingest *ingest, struct ingest_event *event);

/* Lets walks start in the kernel's page for probes. NULL withdraws it. */
void ingest_set_probe_passage(struct ingest *ingest, struct probe_passage *passage);

/* The time of a whole record, header included, for merging rings in place. 0 if it has none. */
uint64_t ingest_time_of(const struct ingest *ingest, struct cursor bytes);

/*
 * The part of a whole record that is never read: the room in a sample that its stack did not fill.
 * Without one, an empty cursor at the record's end.
 */
struct cursor ingest_unused_part(const struct ingest *ingest, struct cursor bytes);

/* Takes one whole record. LOST becomes RECORD_LOST. False if it is malformed or of no event. */
bool ingest_record(struct ingest *ingest, struct cursor bytes);

/*
 * Reads a live process's threads and mappings from /proc, over what was known. Call it once
 * its events are open. A process that a record names without a FORK is read unasked.
 */
void ingest_read_process(struct ingest *ingest, uint32_t pid);

/* After a loss of records: every process is read again from /proc when it is next sampled. */
void ingest_distrust(struct ingest *ingest);

/*
 * Call it between batches of records, at least once a second. It releases what exited processes
 * held, and starts a new epoch when the emitter's tables are large. Thread and stack ids stay
 * valid until `emitter->epoch` changes, which happens nowhere else.
 */
void ingest_tidy(struct ingest *ingest);

/* The threads and processes that the records have spoken of. */
struct tasks *ingest_tasks(struct ingest *ingest);

/* The language runtimes in those processes. */
struct runtimes *ingest_runtimes(struct ingest *ingest);

/* The thread under its present name. */
thread_id ingest_thread(struct ingest *ingest, uint32_t pid, uint32_t tid);

/* The event of the stream that a sample goes out under, or 0. */
event_id ingest_event_of(const struct ingest *ingest, const struct perf_record *record);

/* Whether a process has code at an address. */
bool ingest_is_code(struct ingest *ingest, const struct perf_record *record, uint64_t address);

/* The stack of a sample: kernel frames on top of user frames, under MARKER_TRUNCATED if cut. */
stack_id ingest_stack(struct ingest *ingest, const struct perf_record *record);

/* Emits a sample as an event without a handler would, but with this event, weight and detail. */
void ingest_emit_sample(struct ingest *ingest, const struct perf_record *record, event_id event,
                        uint64_t weight, const char *detail);

/* A stack in a form that outlives epochs. Starts zeroed, can be reused; VEC_FREE its places. */
struct call_chain {
    place_list places; /* leaf first */
    bool truncated;
};

/* Unwinds a sample into `chain`, emitting no location or stack. */
void ingest_unwind(struct ingest *ingest, const struct perf_record *record,
                   struct call_chain *chain);

/* A thread inside a system call, as its `syscall` file in /proc and its memory show it. */
struct sleeping_thread {
    uint32_t pid;
    uint64_t pc;
    uint64_t sp;
    struct cursor stack; /* from sp upwards */
    uint32_t tid;
};

/* Unwinds from pc and sp alone. A frame pointer is recovered from prologues where needed. */
void ingest_unwind_sleeper(struct ingest *ingest, const struct sleeping_thread *sleeper,
                           struct call_chain *chain);

struct place_name {
    const char *function; /* mangled, if it is native; "" unless it has a symbol that is wanted */
    const char *file;     /* a script's source or a program's path, or "" */
};

/* What a place of a fresh chain is called, long before the naming threads say. Slow. */
struct place_name ingest_name_place(struct ingest *ingest, struct code_place place,
                                    symbol_filter *filter);

/* The stack for a chain in the present epoch. One without places is MARKER_NO_STACK. */
stack_id ingest_chain_stack(struct ingest *ingest, const struct call_chain *chain);

#endif
