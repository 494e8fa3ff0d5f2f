/* The running processes with their CPU use, to choose a target from. */
#ifndef STACKTOP_OS_PROCESS_LIST_H
#define STACKTOP_OS_PROCESS_LIST_H

#include "base/containers/arena.h"
#include "os/proc.h"

/* Strings are untrusted text, valid until the list changes. */
struct process_entry {
    pid_t pid;
    const char *name;
    const char *command; /* the whole command line; "" for a kernel thread */
    const char *user;
    uint32_t threads;
    uint64_t resident_bytes;
    uint64_t cpu_time;  /* nanoseconds since it started */
    double cpu_percent; /* of one CPU since the last refresh; at first, over its life */
    bool is_kernel_thread;
    bool is_permitted; /* we may profile it, as far as its owner tells */
};

/* Starts zeroed. */
struct process_list {
    VEC(struct process_entry) entries; /* the busiest first, without ourselves and zombies */
    struct arena strings;
    uint64_t refreshed;
};

/* Reads /proc again. */
void process_list_refresh(struct process_list *list);

/* Releases the memory and leaves the list empty. */
void process_list_free(struct process_list *list);

#endif
