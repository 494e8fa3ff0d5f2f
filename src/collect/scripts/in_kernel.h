/* Captures script frames by BPF, at the very moment of each sample. It takes privileges. */
#ifndef STACKTOP_COLLECT_SCRIPTS_IN_KERNEL_H
#define STACKTOP_COLLECT_SCRIPTS_IN_KERNEL_H

#include "perf/attachment.h"
#include "runtime/python/chain.h"

struct kernel_capture;

/* Chains the program to the attachment's filter. NULL where that is refused. */
struct kernel_capture *kernel_capture_open(struct attachment *attachment, struct error *error);

/* Captures from now on in a thread's process, and in those that it forks. */
void kernel_capture_add(struct kernel_capture *capture, const struct thread *thread,
                        const struct python_probe *probe);

/* Also captures on the CPUs that have come online. */
void kernel_capture_follow_cpus(struct kernel_capture *capture,
                                const struct attachment *attachment);

/* Call it for each sample in turn. Its chain, valid until the next record, or an empty cursor. */
struct cursor kernel_capture_take(struct kernel_capture *capture, const struct perf_record *record);

/* Accepts NULL. */
void kernel_capture_close(struct kernel_capture *capture);

#endif
