/* The kernel's tracing file system: its tracepoints, and the probes that we define in it. */
#ifndef STACKTOP_CAPTURE_TRACEFS_H
#define STACKTOP_CAPTURE_TRACEFS_H

#include "base/buffer.h"
#include "base/error.h"

enum probe_space {
    PROBE_USER,
    PROBE_KERNEL,
};

struct probe_definition {
    enum probe_space space;
    uint64_t tracepoint;
    char name[96]; /* GROUP/EVENT */
};

/* Starts zeroed, which is closed. */
struct tracefs {
    const char *folder; /* stands in for the real one if not NULL */
    bool is_open;
    int root;
    VEC(struct probe_definition) definitions;
};

/*
 * Finds tracefs unless it is open already. Where it is not mounted, root gets a mount that no other
 * process sees. Removes the probes that a killed stacktop left behind.
 */
bool tracefs_open(struct tracefs *tracefs, struct error *error);

/* Removes our probes, whose events must be closed by now, and releases the rest. */
void tracefs_close(struct tracefs *tracefs);

/* Replaces the contents of `out` with a file of an open tracefs. */
bool tracefs_read(const struct tracefs *tracefs, const char *path, struct buffer *out);

/* The number of the tracepoint SYSTEM/EVENT, for perf_event_attr.config; 0 if there is none. */
uint64_t tracefs_tracepoint(const struct tracefs *tracefs, const char *name);

/*
 * Defines a probe at `place` (PATH:OFFSET, or a kernel function), which fires on entry or on return
 * once an event is opened on it. Returns the number of its tracepoint, or 0.
 */
uint64_t tracefs_define(struct tracefs *tracefs, enum probe_space space, bool on_return,
                        const char *place, struct error *error);

/* Removes one of our probes, whose events must be closed by now. Accepts 0. */
void tracefs_undefine(struct tracefs *tracefs, uint64_t tracepoint);

#endif
