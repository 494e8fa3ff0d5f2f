/* What this machine and our privileges allow. */
#ifndef STACKTOP_OS_MACHINE_H
#define STACKTOP_OS_MACHINE_H

#include "base/containers/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct machine {
    bool has_perf_events;     /* the kernel was built with them */
    int paranoid;             /* kernel.perf_event_paranoid */
    int ptrace_scope;         /* kernel.yama.ptrace_scope; 0 without Yama */
    bool privileged;          /* we hold CAP_PERFMON or CAP_SYS_ADMIN, outside any user namespace */
    bool is_administrator;    /* it is the second of those */
    bool may_trace_others;    /* we hold CAP_SYS_PTRACE */
    bool under_seccomp;       /* a filter may refuse system calls */
    uint32_t max_sample_rate; /* kernel.perf_event_max_sample_rate */
    uint32_t cpu_count;       /* online */
    uint64_t lockable_bytes;  /* for all kernel rings together; UINT64_MAX if unlimited */
};

struct cpu_list {
    VEC(int) numbers; /* distinct */
};

/* Reads the settings as they are now. */
struct machine machine_inspect(void);

/* Whether the settings let us sample the kernel. */
bool machine_allows_kernel(const struct machine *machine);

/* Whether they let us sample whole CPUs. */
bool machine_allows_all_cpus(const struct machine *machine);

/* Whether the kernel says that it is older than this release. */
bool machine_predates(unsigned long major, unsigned long minor);

/* Fills an empty list with the online CPUs. */
void machine_online_cpus(struct cpu_list *cpus);

/* Fills an empty list from text such as "0,2-3". False if it is malformed. */
bool cpu_list_parse(const char *text, struct cpu_list *cpus);

/* Whether the list holds this CPU. */
bool cpu_list_has(const struct cpu_list *cpus, int cpu);

/* Writes the processor's model name, or "" if it is unknown. */
void machine_cpu_model(char *out, size_t size);

/* Raises our limit on descriptors as far as allowed, and returns it. Fork commands first. */
uint64_t machine_raise_descriptor_limit(void);

/* How many more descriptors we may open. */
uint64_t machine_free_descriptors(void);

#endif
