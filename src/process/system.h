/* The system that the records come from: what the model may ask of it, beyond what they say. */
#ifndef STACKTOP_PROCESS_SYSTEM_H
#define STACKTOP_PROCESS_SYSTEM_H

#include "os/proc.h"

struct kernel_code;
struct module;
struct modules;
struct process;
struct tasks;
struct thread;

/* A system that has nothing to tell leaves an operation NULL. */
struct profiled_system {
    /* Opens a new module's file at once, through the thread that has just mapped it. */
    void (*open_mapped)(struct modules *modules, struct module *module,
                        const struct memory_mapping *mapping, uint32_t tid);
    /* Looks for a module's file when it is first needed. Required without open_mapped. */
    void (*open_needed)(struct modules *modules, struct module *module);
    /* Whether another mapping of the same file needs a new module. */
    bool (*is_outdated)(const struct module *module);
    /* Whether a mapping of no file holds a copy of a file's code, which starts at `address`. */
    bool (*is_copy)(const struct elf_file *file, uint64_t address,
                    const struct memory_mapping *mapping, uint32_t tid);
    /* Follows a path in the notice about a file that cannot be trusted: "cause; cure". */
    const char *nameless_advice;

    /* Reads a process's threads and mappings, over what is known. */
    void (*read_process)(struct tasks *tasks, struct process *process);
    /* Reads a process's command line, if it is still that process and runs the same program. */
    void (*read_command)(struct process *process);
    /* Brings the root of a thread's process up to date. */
    void (*read_root)(struct tasks *tasks, struct thread *thread);
    /* Whether a thread has gone without an EXIT record, as those outside the target do. */
    bool (*is_gone)(pid_t pid, pid_t tid);
    /* Corrects the pids and owner that decide which perf map is a thread's. */
    void (*describe_jit)(struct module_record *record, uint32_t tid);
    /* The path of a thread's program. */
    bool (*read_program)(uint32_t tid, char *out, size_t size);
    /* What a process has written over its command line, or "". */
    void (*read_title)(uint32_t pid, char *out, size_t size);
    /* Adds what no record has said of the kernel. Required. */
    void (*read_kernel)(struct kernel_code *kernel);
};

/* The running one, seen through /proc. Files are opened as they are mapped, since they vanish. */
extern const struct profiled_system live_system;

/* The one that a file was recorded on. Our files stand in for its own where that is credible. */
extern const struct profiled_system recorded_system;

#endif
