/* The kernel's clocks of other tasks, and how ours relate to those in perf records. */
#ifndef STACKTOP_OS_CLOCKS_H
#define STACKTOP_OS_CLOCKS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Nanoseconds, as the scheduler counts them. */
struct schedule {
    uint64_t running;
    uint64_t runnable; /* waiting for a CPU */
};

/* How a thread has spent its time. Fails on kernels that keep no such figures. */
bool clocks_of_thread(pid_t pid, pid_t tid, struct schedule *schedule);

/* The exact CPU time of a process, with its exited threads. 0 once it has been reaped. */
uint64_t clocks_of_process(pid_t pid);

/* By how much our time namespace sets the monotonic clock ahead of the kernel's own. */
int64_t clocks_namespace_offset(void);

#endif
