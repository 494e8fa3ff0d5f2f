/* Makes up from /proc what the records of a live process would have said before we listened. */
#ifndef STACKTOP_PROCESS_PROC_SCAN_H
#define STACKTOP_PROCESS_PROC_SCAN_H

#include "process/tasks.h"

/* Reads the names of a process's threads, and lays its mappings over those that are known. */
NEVER_NULL struct process *proc_scan_process(struct tasks *tasks, uint32_t pid);

/* Marks the threads that have gone without an EXIT record, as those outside the target do. */
void proc_scan_exits(struct tasks *tasks);

/* Parses a line of a maps file; `mapping` then points into it. False if it is malformed. */
bool proc_scan_mapping(const char *line, struct perf_mapping *mapping);

#endif
