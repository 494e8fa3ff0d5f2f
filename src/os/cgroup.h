/* Control groups as targets. */
#ifndef STACKTOP_OS_CGROUP_H
#define STACKTOP_OS_CGROUP_H

#include "os/proc.h"

/*
 * The directory of a cgroup, given as such or by its name in /proc/PID/cgroup, in the hierarchy
 * that perf events use. NULL if there is none. Free it.
 */
char *cgroup_find(const char *name);

/* Replaces the list's contents with the processes in a cgroup and in those below it. */
void cgroup_list_processes(const char *directory, struct pid_list *list);

#endif
