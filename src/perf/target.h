/* What a target_spec stands for on this machine: processes, threads, CPUs or a cgroup. */
#ifndef STACKTOP_PERF_TARGET_H
#define STACKTOP_PERF_TARGET_H

#include "base/containers/map.h"
#include "os/machine.h"
#include "os/proc.h"

struct target_images;
#include "perf/config.h"
#include "perf/perf_open.h"

enum target_kind {
    TARGET_COMMAND,   /* held before its exec: use enable_on_exec and inherit */
    TARGET_PROCESSES, /* -p and -u: use inherit */
    TARGET_THREADS,   /* -t: those threads alone */
    TARGET_CPUS,      /* -a and -C */
    TARGET_CGROUP,
};

struct target_thread {
    pid_t pid;
    pid_t tid;
};

struct thread_list {
    VEC(struct target_thread) threads;
};

struct target {
    enum target_kind kind;
    char name[128];       /* for titles and file names */
    struct cpu_list cpus; /* those of -C, else all that are online */
    bool has_cpu_filter;
    bool skips_refusals;       /* -u: leave out the processes that we may not watch */
    bool is_alone;             /* the roots' present children are not wanted */
    struct pid_list roots;     /* the processes that were asked for */
    struct map processes;      /* pid to 1: the roots, their workers, and all born since */
    struct thread_list chosen; /* TARGET_THREADS */
    size_t chosen_gone;        /* how many of the first ones are known to have exited */
    int cgroup;                /* a descriptor of its directory, or -1 */
    char *cgroup_path;
    int exit_descriptor; /* readable when target_is_gone() is worth asking, or -1 */
    uint64_t resolved;   /* nanoseconds after boot */
};

/* Whether the spec names anything but a command, which then only sets the duration. */
bool target_spec_attaches(const struct target_spec *spec);

/* The executable file that a command of this name would run, or NULL. Free it. */
char *target_find_program(const char *name);

/* 0 if there is one; else the errno with which its exec would fail. */
int target_check_command(const char *name);

/* Finds the target. `command` is the pid of the held command, or 0. Call target_free() anyway. */
bool target_resolve(struct target *target, const struct target_spec *spec, pid_t command,
                    struct error *error);

/* Whether events go on threads rather than on CPUs. */
bool target_is_per_thread(const struct target *target);

/* Whether the threads and processes that it starts belong to it. */
bool target_inherits(const struct target *target);

/* Replaces the list's contents with the processes of the target now: for CPUs, all there are. */
void target_list_processes(struct target *target, struct pid_list *list);

/* The same for its threads. */
void target_list_threads(struct target *target, struct thread_list *list);

/* Adds what all its processes have mapped. */
void target_images_add_all(struct target_images *images, struct target *target);

/* Notes a process that the target has started. */
void target_add_process(struct target *target, pid_t pid);

/* Whether a thread of a target that has threads belongs to it. */
bool target_has_thread(const struct target *target, pid_t pid, pid_t tid);

/* Searches /proc for such processes, for callers that get no FORK records. */
void target_find_children(struct target *target);

/*
 * A warning if a process of -p has children from before the attach that run other programs, since
 * they are not watched. Otherwise NULL. The caller frees it.
 */
char *target_describe_left_out(const struct target *target);

/* Whether all that was asked for has ended, whatever its children do. Never true of CPUs. */
bool target_is_gone(struct target *target);

/* Whether this errno of perf_open() only means that one thread is to be left out. */
bool target_may_skip(const struct target *target, int number);

/* Releases everything. */
void target_free(struct target *target);

#endif
