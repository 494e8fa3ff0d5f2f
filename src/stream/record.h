/*
 * The vocabulary that every source speaks. Rings carry these records, and a recording is these
 * records on disk (see stacktop(5)), so numbers and fields may be added but never changed.
 *
 * A producer numbers each kind of id from 1 without gaps, and defines an id before it uses it.
 * The id 0 means none. Strings and arrays are borrowed for the length of one call. A NULL string
 * and an empty one mean the same; decoded strings are never NULL. Times are nanoseconds on one
 * clock per stream, and 0 means unknown.
 */
#ifndef STACKTOP_STREAM_RECORD_H
#define STACKTOP_STREAM_RECORD_H

#include "base/bounds.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t event_id;
typedef uint32_t thread_id; /* ours, not the kernel's tid */
typedef uint32_t module_id;
typedef uint32_t location_id;
typedef uint32_t stack_id;

enum record_kind {
    RECORD_META = 1,
    RECORD_NOTICE = 2,
    RECORD_EVENT = 3,
    RECORD_THREAD = 4,
    RECORD_MODULE = 5,
    RECORD_LOCATION = 6,
    RECORD_NAMES = 7,
    RECORD_STACK = 8,
    RECORD_SAMPLE = 9,
    RECORD_EDGE = 10,
    RECORD_LOST = 11,
    RECORD_USAGE = 12,
    RECORD_COUNTER = 13,
    RECORD_TICK = 14,
    RECORD_EPOCH = 15, /* forgets every thread, location and stack id; has no fields */
    RECORD_END = 16,
    RECORD_CALLS = 17,
    RECORD_CALL = 18,
    RECORD_KIND_END,
};

/* A fact about the run. A later value for a key replaces the earlier one. */
struct meta_record {
    const char *key;
    const char *value;
};

#define META_TARGET "target"   /* a short name for titles and file names: "redis-server" */
#define META_PIDS "pids"       /* "4121", or a list */
#define META_COMMAND "command" /* the target's command line */
#define META_HOST "host"
#define META_KERNEL "kernel"
#define META_ARCH "arch" /* as uname -m */
#define META_CPU_MODEL "cpu-model"
#define META_CPU_COUNT "cpu-count"
#define META_STARTED "started"           /* ISO 8601, UTC */
#define META_CALL_GRAPH "call-graph"     /* how stacks were taken: "dwarf,65528" */
#define META_FORMAT "format"             /* what the profile was read from */
#define META_RECORDER "recorder"         /* the program and version that took it */
#define META_CLOCK_OFFSET "clock-offset" /* added to a time, it gives nanoseconds since 1970 */

enum notice_level {
    NOTICE_INFO = 0,
    NOTICE_PROGRESS = 1, /* passing state such as a download; never recorded */
    NOTICE_WARNING = 2,  /* something shown is missing or approximate */
};

/* "cause; cure" for the user. It replaces the notice on the same topic; no text withdraws it. */
struct notice_record {
    enum notice_level level;
    const char *topic;
    const char *text;
};

enum event_kind {
    EVENT_OTHER = 0, /* cycles, page faults, bytes allocated, ... */
    EVENT_CPU = 1,   /* nanoseconds on a CPU */
    EVENT_WAIT = 2,  /* nanoseconds off CPU; a sample covers the `weight` before its time */
    EVENT_WALL = 3,  /* has no samples: stands for the first CPU event plus the first WAIT event */
};

enum event_flag {
    EVENT_HAS_COUNTS = 1 << 0,     /* sample counts are real */
    EVENT_IS_DEFAULT = 1 << 1,     /* shown first; otherwise the first event is */
    EVENT_IS_GRAPH = 1 << 2,       /* one-frame samples and edges, no stacks */
    EVENT_MISSES_KERNEL = 1 << 3,  /* ticks in the kernel were not sampled */
    EVENT_IS_APPROXIMATE = 1 << 4, /* a notice says why */
    EVENT_MARKS_CUTS = 1 << 5,     /* every incomplete stack has MARKER_TRUNCATED as its root */
    EVENT_IS_BALANCE = 1 << 6,     /* has no samples: stream/heap.h says what it stands for */
    EVENT_IS_HIDDEN = 1 << 7,      /* only a part of such a one, and not offered by itself */
};

#define UNIT_NANOSECONDS "nanoseconds" /* every time unit is converted to this one */
#define UNIT_BYTES "bytes"
#define UNIT_COUNT "count"
#define EVENT_NAME_WAIT "off-cpu"
#define EVENT_NAME_WALL "wall"

/* What samples measure. Defining an id again updates it, as when the frequency changes. */
struct event_record {
    event_id id;
    enum event_kind kind;
    uint32_t flags; /* enum event_flag */
    const char *name;
    const char *unit;
    uint32_t decimals;  /* weights count 10^-decimals units, for files with fractions */
    uint32_t frequency; /* in hertz, or 0 */
    uint64_t period;    /* or 0 */
    uint64_t since;     /* when collection began, if later than the stream */
};

/* A thread under one name; after a rename or exec it gets a new id. Unknown numbers are 0. */
struct thread_record {
    thread_id id;
    uint32_t pid;
    uint32_t tid;
    const char *name;
    const char *process; /* the main thread's name */
    uint32_t parent;     /* the pid of the process's parent */
    uint64_t started;    /* when the process was forked, if that was during the run */
    const char *command; /* the process's command line at its last exec, which is private */
};

enum module_kind {
    MODULE_FILE = 0,   /* an executable or a shared library */
    MODULE_KERNEL = 1, /* the kernel, one of its modules, or a BPF program */
    MODULE_VDSO = 2,
    MODULE_ANONYMOUS = 3, /* code in anonymous memory, which a perf-PID.map may name */
    MODULE_JITDUMP = 4,   /* code that a jitdump file describes */
};

enum module_flag {
    MODULE_USES_OFFSETS = 1 << 0, /* the file was not at hand, so addresses are file offsets */
    MODULE_IS_LIVE = 1 << 1,      /* seen on the running system; never recorded */
    /* An interpreter's file is defined again with this, for the frames that script frames hide. */
    MODULE_IS_RUNTIME = 1 << 8,
};

struct build_id {
    uint8_t size; /* 0 if unknown */
    uint8_t bytes[LIMIT_BUILD_ID_BYTES];
};

/* Addresses are ELF virtual addresses in files and the vdso, and run-time addresses elsewhere. */
struct module_record {
    module_id id;
    enum module_kind kind;
    uint32_t flags;   /* enum module_flag */
    const char *path; /* as the target sees it, or a label such as "[kernel]" */
    struct build_id build_id;
    uint32_t pid;          /* JIT code: its process, as we see it */
    uint32_t inner_pid;    /* JIT code: the pid that the process sees */
    uint32_t owner;        /* JIT code: the uid of the process */
    uint64_t text_address; /* the kernel: where _text was at run time, or 0 if unknown */
    /*
     * Open descriptors of the file and of the target's root directory, or 0 for none (descriptor 0
     * is always standard input). Whoever gets the record must pass them on or close them.
     */
    int32_t file;
    int32_t root;
    uint64_t stamp; /* that `file` had when it was mapped, or 0; like them, it is not recorded */
};

enum frame_flag {
    FRAME_KERNEL = 1 << 0,
    FRAME_INLINED = 1 << 1,
    FRAME_JIT = 1 << 2,
    FRAME_UNNAMED = 1 << 3, /* the name is a stand-in such as module+0xSTART */
    FRAME_MARKER = 1 << 4,  /* not code: one of the markers below */
};

#define MARKER_TRUNCATED "[truncated]"     /* root: the callers above are unknown */
#define MARKER_OTHER "[other]"             /* detail folded away under the memory cap */
#define MARKER_NO_STACK "[no stack]"       /* weight whose stack is unknown */
#define MARKER_NOT_SAMPLED "[not sampled]" /* running time that no sample could reach */
#define MARKER_WAIT_PREFIX "[wait: "       /* leaf of a wait: "[wait: lock]" */
#define MARKER_WAIT(kind) MARKER_WAIT_PREFIX kind "]"
/* Above a native stack whose script frames were not read, or could not be trusted. */
#define MARKER_NO_SCRIPT "[script frames unknown]"

/* A counter: the microseconds that threads have waited for Python's GIL, as estimated. */
#define COUNTER_GIL_WAIT "gil-wait-us"

struct frame {
    const char *name; /* whole and demangled */
    const char *file;
    uint32_t line;  /* in an outer frame, the line of the call; 0 if unknown */
    uint32_t flags; /* enum frame_flag */
};

/* The frames at one address: the real function first, then each one inlined into the last. */
struct frame_list {
    const struct frame *items;
    uint32_t count; /* at most LIMIT_INLINE_DEPTH */
};

/*
 * A place in the code. A caller's address lies inside its call instruction (return address - 1).
 * With frames, the location is final. Without, it is known by (module, address) alone, and
 * RECORD_NAMES names it at any later time, also after the epoch has ended.
 */
struct location_record {
    location_id id;
    module_id module;
    uint64_t address;
    struct frame_list frames;
};

enum name_quality {
    NAME_NONE = 0,
    NAME_STAND_IN = 1, /* module+0xSTART */
    NAME_SYMBOL = 2,
    NAME_DEBUG = 3, /* with inlined frames and lines */
};

/* Labels every sample at an address, past and future, unless it already has better names. */
struct names_record {
    module_id module;
    uint64_t address;
    enum name_quality quality;
    struct frame_list frames;
};

/* A stack is its leaf location on top of the stack of its callers. */
struct stack_record {
    stack_id id;
    stack_id parent;
    location_id location;
};

/*
 * Weight in one stack. A wait that goes on is sent in parts as time passes, so no consumer keeps
 * open intervals: its first part has the count 1 and the others 0.
 */
struct sample_record {
    event_id event;
    thread_id thread;
    stack_id stack;
    uint32_t cpu_plus_one; /* 0 if unknown */
    uint64_t time;
    uint64_t weight;
    uint64_t count;     /* how many samples this stands for */
    const char *detail; /* a tracepoint's fields, as text */
};

/* For EVENT_IS_GRAPH: the whole cost of the calls from one place to another. */
struct edge_record {
    event_id event;
    location_id caller;
    location_id callee;
    uint64_t weight;
    uint64_t calls;
};

enum loss_cause {
    LOST_IN_KERNEL = 0,   /* the kernel's ring was full */
    LOST_IN_PROFILER = 1, /* a consumer of ours was too slow */
    LOST_TO_THROTTLE = 2, /* the kernel paused sampling; the count is an estimate */
};

struct lost_record {
    event_id event; /* 0 if unknown */
    enum loss_cause cause;
    uint64_t time;
    uint64_t count;
};

/* How the whole target used the `span` before `time`, from counters rather than samples. */
struct usage_record {
    uint64_t time;
    uint64_t span;
    uint64_t user; /* these three are summed over threads */
    uint64_t kernel;
    uint64_t runnable; /* ready to run, but given no CPU */
    uint32_t threads;
    uint64_t resident; /* bytes at `time`, summed over processes; 0 if unknown */
};

/* The rise of a counter, under perf's name for it, in the `span` before `time`. */
struct counter_record {
    const char *name;
    uint64_t time;
    uint64_t span;
    uint64_t value;
};

/* The stream has reached this time. The first tick is the start of the run. */
struct tick_record {
    uint64_t time;
};

enum end_cause {
    END_STOPPED = 0, /* by the user or a time limit */
    END_TARGET_GONE = 1,
    END_COMMAND_EXITED = 2,
};

/* Collection is over. Names may still follow. */
struct end_record {
    uint64_t time;
    enum end_cause cause;
    uint32_t status; /* END_COMMAND_EXITED: as a shell reports it */
};

struct tally {
    uint32_t key;
    uint64_t count;
};

struct tally_list {
    const struct tally *items;
    uint32_t count; /* at most LIMIT_TALLIES */
};

enum {
    LIMIT_TALLIES = 4096
};

enum calls_flag {
    CALLS_ARE_SYSTEM_CALLS = 1 << 0,
    CALLS_ARE_LOWER_BOUND = 1 << 1, /* events were lost, or the probe switched itself off */
    CALLS_HAVE_STOPPED = 1 << 2,    /* tracing ended here; a later record starts it again */
    CALLS_HAVE_EXITS = 1 << 3,      /* the function's exits are probed too */
    CALLS_MISS_TAIL_CALLS = 1 << 4, /* some are untimed, as the end of their tail call was unseen */
};

/*
 * The traced calls of one function or system call since its previous record. For system calls, one
 * with an empty name only marks that tracing started or stopped.
 */
struct calls_record {
    const char *name;
    uint32_t flags;   /* enum calls_flag */
    event_id callers; /* the event whose samples are the calling stacks, or 0 */
    uint64_t time;
    uint64_t count;
    uint64_t total; /* of the calls in `latencies`, counting recursion once */
    uint64_t longest;
    struct tally_list latencies; /* by histogram bucket */
    struct tally_list errors;    /* by errno */
};

/* One traced call, for the listing in time order. */
struct call_record {
    const char *name;
    thread_id thread;
    uint32_t depth;
    uint64_t time; /* of its entry */
    uint64_t duration;
};

struct record {
    enum record_kind kind;
    union {
        struct meta_record meta;
        struct notice_record notice;
        struct event_record event;
        struct thread_record thread;
        struct module_record module;
        struct location_record location;
        struct names_record names;
        struct stack_record stack;
        struct sample_record sample;
        struct edge_record edge;
        struct lost_record lost;
        struct usage_record usage;
        struct counter_record counter;
        struct tick_record tick;
        struct end_record end;
        struct calls_record calls;
        struct call_record call;
    };
};

/* Where records go. Embed it in a larger struct and get that back with CONTAINER_OF. */
struct sink {
    /* False means that the consumer has gone or failed, and the producer should stop. */
    bool (*put)(struct sink *sink, const struct record *record);
    /* Delivers what was batched. Producers call it before they wait. May be NULL. */
    bool (*flush)(struct sink *sink);
};

/* Hands one record to a sink. */
static inline bool sink_put(struct sink *sink, const struct record *record)
{
    return sink->put(sink, record);
}

/* Asks a sink to deliver what it has batched. */
static inline bool sink_flush(struct sink *sink)
{
    return !sink->flush || sink->flush(sink);
}

/* A copy of a descriptor for a module_record: 0 if there is none, or no copy can be made. */
int32_t record_copy_descriptor(int descriptor);

/* A sink's `put` that takes every record and keeps none. */
bool sink_discard(struct sink *sink, const struct record *record);

/* Closes the descriptors that a record carries, for a consumer with no use for them. */
void record_close_descriptors(const struct record *record);

#endif
