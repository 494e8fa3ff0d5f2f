/* The processes and threads that records speak of, followed through fork, exec and exit. */
#ifndef STACKTOP_PROCESS_TASKS_H
#define STACKTOP_PROCESS_TASKS_H

#include "process/address_space.h"
#include "process/jit_code.h"

enum {
    TASK_NAME_BYTES = 64
};

struct task_name {
    char text[TASK_NAME_BYTES];
};

/* A client's place on every thread or process. Embed it and use CONTAINER_OF. */
struct task_slot {
    /*
     * The task is being forgotten, or the process has called exec. The state is out of the slot
     * already; the task is still known. It must not add or forget tasks.
     */
    void (*release)(struct task_slot *slot, void *state);
};

struct slot_entry {
    struct task_slot *slot;
    void *state;
};

/* What the clients keep on one task. */
struct task_states {
    VEC(struct slot_entry) entries;
};

struct process {
    uint32_t pid;
    struct task_name name;
    uint32_t renames; /* counts changes of the name, the parent and the command line */
    uint32_t parent;
    uint64_t started;       /* the time of its fork, or 0 if that was not seen */
    char *command;          /* or NULL */
    bool awaits_command;    /* it was too early to read that, as the exec was still under way */
    struct task_name title; /* shown in place of the name, which it begins with; or "" */
    bool knows_title;       /* it has been read since the last sweep */
    struct address_space space;
    struct root *root;
    bool knows_root;
    struct jit_code *jit_code; /* all its code in anonymous memory, once it has some */
    struct jit_heritage jit_heritage;
    bool is_stale;    /* records may be missing, so it must be read before unwinding */
    bool is_in_exec;  /* the user registers may still be those of the program before */
    uint64_t read_at; /* when /proc was last read */
    size_t threads;   /* it lasts while a thread refers to it */
    struct task_states states;
};

struct thread {
    uint32_t tid;
    struct process *process;
    struct task_name name;
    struct task_name alias; /* its runtime's name for it, which no child inherits; or "" */
    bool has_exited;
    bool is_due;  /* the next sweep forgets it */
    thread_id id; /* 0 until it is emitted under its present names */
    uint32_t epoch;
    uint32_t renames; /* of its process, when it was emitted */
    struct task_states states;
};

/* Starts as `{.modules = {...}}`, and must not move. */
struct tasks {
    struct modules modules;
    struct roots roots;
    struct registry processes;
    struct registry threads;
    struct space_totals totals;
};

struct task_birth {
    uint32_t pid;
    uint32_t tid;
    uint32_t parent_pid;
    uint32_t parent_tid;
    uint64_t time;
    bool is_made_up; /* it was found running, so it has nothing from its parent */
};

/* A thread with its process; either is made up if it is unknown. Valid until the next change. */
struct thread *tasks_find(struct tasks *tasks, uint32_t pid, uint32_t tid);

/* As tasks_find(), after reading the process if it is stale. */
struct thread *tasks_find_fresh(struct tasks *tasks, uint32_t pid, uint32_t tid);

/* Asks the system for a process's threads and mappings, and lays them over those that are known. */
NEVER_NULL struct process *tasks_read_process(struct tasks *tasks, uint32_t pid);

/* After a loss of records: makes every process stale. */
void tasks_distrust(struct tasks *tasks);

/* The thread with this number, or NULL. */
struct thread *tasks_known_thread(const struct tasks *tasks, uint32_t tid);

/* The number of known threads, and one of them. Their order holds until one is forgotten. */
size_t tasks_thread_count(const struct tasks *tasks);
struct thread *tasks_thread_at(const struct tasks *tasks, size_t index);

/* What a task has in a slot, or NULL. */
void *task_state(const struct task_states *states, const struct task_slot *slot);

/* Puts `state` in a task's slot, or with NULL empties it. What was there is not released. */
void task_set_state(struct task_states *states, struct task_slot *slot, void *state);

/* Releases what every task has in a slot. Call it before the slot itself goes. */
void tasks_release_slot(struct tasks *tasks, struct task_slot *slot);

/* The fields of a thread's record that are about its process. Valid until the next change. */
struct thread_record process_describe(const struct process *process);

/* Replaces the command line with a copy of this one, which may be NULL. */
void process_set_command(struct process *process, const char *command);

/* A thread's record under its present names, without an id. Valid until the next change. */
struct thread_record tasks_describe_thread(struct tasks *tasks, const struct thread *thread);

/* The thread's id in the stream, under its present name. */
thread_id tasks_thread_id(struct tasks *tasks, struct thread *thread);

/* Renames a thread, and with the main thread its process. */
void thread_rename(struct thread *thread, const char *name);

/* Shows a thread under the name that its runtime knows it by. */
void thread_set_alias(struct thread *thread, const char *alias);

/* Follows the start of a thread or process, a call of exec, and the end of a thread. */
void tasks_fork(struct tasks *tasks, const struct task_birth *birth);
void tasks_exec(struct tasks *tasks, struct thread *thread);
void tasks_exit(struct tasks *tasks, uint32_t tid);

/* Adds an executable mapping that a thread has made. */
void tasks_map(struct tasks *tasks, struct thread *thread, const struct memory_mapping *mapping);

/*
 * The place of an address at a time. `region` holds it, or is NULL. A perf map or jitdump names
 * generated code, and may name that in a file that is not ELF.
 */
struct code_place tasks_place(struct tasks *tasks, const struct thread *thread,
                              const struct code_region *region, uint64_t address, uint64_t time);

/* A module, without kind or path, whose pids and owner decide which perf map is the process's. */
struct module_record system_describe_jit(const struct profiled_system *system, uint32_t pid,
                                         uint32_t tid);

/* Marks the threads that have gone without a record of it. */
void tasks_find_exits(struct tasks *tasks);

/* Forgets the threads that had exited by the previous sweep; the last samples may trail an EXIT. */
void tasks_sweep(struct tasks *tasks);

/* Forgets everything and closes the files. Other references to modules must have been dropped. */
void tasks_free(struct tasks *tasks);

#endif
