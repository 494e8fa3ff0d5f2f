/* The kernel's tracing file system: its tracepoints, and the probes that we define in it. */
#ifndef STACKTOP_PERF_TRACEFS_H
#define STACKTOP_PERF_TRACEFS_H

#include "base/containers/buffer.h"
#include "base/error.h"
#include "binary/elf/elf_file.h"

enum probe_space {
    PROBE_USER,
    PROBE_KERNEL,
};

struct probe_definition {
    enum probe_space space;
    uint64_t tracepoint;
    char name[96]; /* GROUP/EVENT */
};

enum {
    PROBE_HEADER_BYTES = 16 /* before its values: the common fields, and its address */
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

struct probe_spot {
    enum probe_space space;
    bool on_return;     /* only in the kernel: in a program it would replace a return address */
    const char *place;  /* PATH:OFFSET, or a kernel function */
    const char *values; /* for its samples to bring, in the kernel's syntax, or NULL */
};

/*
 * Defines a probe, which fires once an event is opened on its tracepoint. That is `*tracepoint`,
 * which must have the same kinds of values, or if that is 0 a new one, whose number is stored.
 */
bool tracefs_define(struct tracefs *tracefs, struct probe_spot spot, uint64_t *tracepoint,
                    struct error *error);

/* As tracefs_define(), for a probe at an ELF address. */
bool tracefs_define_in_file(struct tracefs *tracefs, const struct elf_file *file, uint64_t address,
                            const char *values, uint64_t *tracepoint, struct error *error);

/* Removes one of our probes, whose events must be closed by now. Accepts 0. */
void tracefs_undefine(struct tracefs *tracefs, uint64_t tracepoint);

#endif
