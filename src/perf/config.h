/* What to sample, and how. Zero is the default for every field. Strings are borrowed. */
#ifndef STACKTOP_PERF_CONFIG_H
#define STACKTOP_PERF_CONFIG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DEFAULT_FREQUENCY = 999
};

/* As the user typed it. With a command and another target, the command only sets the duration. */
struct target_spec {
    const char *processes;    /* -p: pids or names, comma-separated; wins over -a */
    const char *threads;      /* -t */
    const char *user;         /* -u */
    const char *cpus;         /* -C */
    const char *cgroup;       /* --cgroup */
    bool all_cpus;            /* -a */
    bool no_workers;          /* -p leaves out the children that there are already */
    char *const *command;     /* NULL-terminated */
    char *const *environment; /* for it, or NULL for ours */
    /* Descriptors for the command's standard streams; 0 leaves it ours. */
    int command_input;
    int command_output;
    int command_errors;
};

enum capture_mode {
    CAPTURE_CPU,
    CAPTURE_OFFCPU,
    CAPTURE_WALL,
    CAPTURE_HEAP,
};

enum call_graph {
    CALL_GRAPH_AUTO,
    CALL_GRAPH_FRAME_POINTER,
    CALL_GRAPH_DWARF,
    CALL_GRAPH_LIBUNWIND,
    CALL_GRAPH_LBR,
};

struct word_list {
    const char *const *items;
    size_t count;
};

struct capture_config {
    struct target_spec target;
    struct word_list events; /* each as given to -e */
    enum capture_mode mode;
    bool every_allocation; /* rather than a sample of them */
    bool waits_when_idle;  /* start collecting waits once the target is mostly waiting */
    uint32_t frequency;
    uint64_t period; /* wins over the frequency */
    enum call_graph call_graph;
    uint32_t dump_bytes;
    uint32_t ring_pages;
    uint32_t realtime_priority;
    uint64_t delay;    /* nanoseconds before sampling starts */
    uint64_t duration; /* nanoseconds until it stops */

    bool trace_only;            /* count the calls below, and take no other samples */
    struct word_list functions; /* to probe: NAME or MODULE:NAME, with * and ? */
    bool system_calls;
    const char *system_call_names; /* count only these: a list of patterns, or after ! all others */
    uint64_t time_filter;          /* single calls that are shorter are not sent */
    uint64_t probe_limit;          /* calls a second at which a probe switches itself off */
};

/* Changes to a run that is under way. */
enum sampler_request_kind {
    REQUEST_STOP,           /* send what is left and RECORD_END, then return */
    REQUEST_FREQUENCY,      /* `number` hertz */
    REQUEST_WAITS,          /* `number` 1 starts collecting waits, 0 stops */
    REQUEST_PROBE,          /* toggle a probe on `text`, as in capture_config.functions */
    REQUEST_SYSTEM_CALLS,   /* start counting them, or stop */
    REQUEST_SIGNAL_COMMAND, /* pass the signal `number` on to the launched command */
    REQUEST_CTRL_C,         /* ... or SIGINT, which it may have from the terminal */
    REQUEST_KILL_COMMAND,
};

/* The outcome of a request comes back in the stream; a refusal is a notice on this topic. */
#define TOPIC_REQUEST "request"
/* The topics of the notices that say how waits are collected, and why kernel time is not. */
#define TOPIC_WAITS "waits"
#define TOPIC_KERNEL_TIME "kernel-time"

struct sampler_request {
    enum sampler_request_kind kind;
    uint32_t number;
    char text[1024];
};

#endif
