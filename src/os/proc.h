/* Readers of /proc. Tasks vanish at any moment, so each may fail. Names are untrusted text. */
#ifndef STACKTOP_OS_PROC_H
#define STACKTOP_OS_PROC_H

#include "base/containers/buffer.h"
#include "os/machine.h"
#include "stream/record.h"

#include <stdbool.h>
#include <sys/types.h>

enum {
    PROC_NO_SYSTEM_CALL = -1,
    SYSTEM_CALL_ARGUMENTS = 6,
    PROC_NAME_BYTES = 64
};

struct pid_list {
    VEC(pid_t) ids;
};

/* Nanoseconds, in steps of a clock tick. */
struct cpu_times {
    uint64_t user;
    uint64_t kernel;
};

struct proc_stat {
    char name[PROC_NAME_BYTES];
    char state; /* 'R', 'S', 'D', 'T', 'Z', ... */
    bool is_kernel_thread;
    bool is_exiting;
    pid_t parent;
    uint32_t threads;
    struct cpu_times own;      /* of a process, its exited threads too */
    struct cpu_times children; /* of those that it has waited for */
    uint64_t started;          /* nanoseconds after boot, in steps of a clock tick */
    uint64_t resident_bytes;
};

struct proc_status {
    pid_t process; /* the one that the task belongs to */
    uid_t real_user;
    uid_t effective_user;
    uid_t file_user; /* who owns the files that it makes */
    pid_t inner_pid; /* the process's number in its own pid namespace */
    pid_t inner_tid; /* and the task's */
};

/* A line of a maps file, or what a perf record says of the same. */
struct memory_mapping {
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    uint64_t device; /* major << 32 | minor; this and the inode are 0 if unknown */
    uint64_t inode;
    struct build_id build_id;
    bool executable;
    const char *path;
};

/* Starts zeroed. */
struct proc_maps {
    VEC(struct memory_mapping) each; /* by address; the paths point into the text */
    struct buffer text;
};

/* Where a thread has entered the kernel. If it is running, nothing else is known. */
struct proc_call {
    bool is_running;
    long number; /* or PROC_NO_SYSTEM_CALL */
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
    uint64_t sp;
    uint64_t pc;
};

/* The step in which /proc counts time, in nanoseconds. */
uint64_t proc_clock_tick(void);

/* Replaces the list's contents with every process. */
void proc_list_processes(struct pid_list *list);

/* Replaces the list's contents with the threads of a process. False if it has gone. */
bool proc_list_threads(pid_t pid, struct pid_list *list);

/* Replaces the list's contents with a main thread's first children, if the kernel lists them. */
void proc_list_children(pid_t pid, struct pid_list *list);

/* The figures of one thread, or of the whole process if `tid` is 0. */
bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *stat);

/* As proc_read_stat(), from the text of a stat file. */
bool proc_parse_stat(const char *text, struct proc_stat *stat);

/* Whose a process or thread is. */
bool proc_read_status(pid_t task, struct proc_status *status);

/* The nanoseconds that a thread has waited for a CPU. Fails on kernels that keep no such figure. */
bool proc_read_runnable(pid_t pid, pid_t tid, uint64_t *runnable);

/* The time that these CPUs have been busy since boot. */
struct cpu_times proc_read_cpu_times(const struct cpu_list *cpus);

/* Takes the right to trace the thread. On failure `call` is zeroed, and errno may say why. */
bool proc_read_call(pid_t pid, pid_t tid, struct proc_call *call);

/* Reads the start of what a thread's descriptor refers to, such as "pipe:[7]", as a C string. */
bool proc_read_descriptor(pid_t pid, pid_t tid, int descriptor, char *out, size_t size);

/* Replaces `out` with the arguments, separated by spaces. Empty for kernel threads. */
bool proc_read_command(pid_t pid, struct buffer *out);

/* Reads the start of a thread's file as a C string. False if it is empty or unreadable. */
bool proc_read_task_file(pid_t pid, pid_t tid, const char *file, char *out, size_t size);

/* Reads a task's "exe" or "root" link as a C string, which on failure is "". */
bool proc_read_link(pid_t task, const char *link, char *out, size_t size);

/* Replaces `maps` with a task's mappings. False if it shows none, as after it has exited. */
bool proc_read_maps(pid_t task, struct proc_maps *maps);

/* Releases the memory. */
void proc_maps_free(struct proc_maps *maps);

/* Parses a line of a maps file; `mapping` then points into it. False if it is malformed. */
bool proc_parse_mapping(const char *line, struct memory_mapping *mapping);

/* The path of the link to a task's program or, given a mapping, to its file. Free it. */
char *proc_path_of_file(pid_t task, const struct memory_mapping *mapping);

/* A descriptor of a task's root directory, or -1. */
int proc_open_root(pid_t task);

/* Tells root directories apart, also one directory in two mount namespaces. 0 if we may not look.
 */
uint64_t proc_root_identity(pid_t task);

/* Copies a running task's memory up to the first unmapped page. Returns how much, or -1. */
ssize_t proc_read_memory(pid_t task, uint64_t address, void *out, size_t size);

/* The same, but slower, also for execute-only pages and where seccomp forbids the quick way. */
ssize_t proc_read_code(pid_t task, uint64_t address, void *out, size_t size);

/* Whether our pids differ from those that the kernel uses itself. */
bool proc_is_in_pid_namespace(void);

/* Whether the thread exists and has not exited. */
bool proc_thread_is_alive(pid_t pid, pid_t tid);

/* Whether the thread is surely not there, even as a zombie. */
bool proc_thread_is_gone(pid_t pid, pid_t tid);

/* A descriptor that becomes readable when the process ends, or -1 on old kernels. */
int proc_open_exit_descriptor(pid_t pid);

/* A thread of the process that has not exited, the main one if possible, or 0. */
pid_t proc_live_thread(pid_t pid);

#endif
