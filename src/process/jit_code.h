/* Code in anonymous memory: one module for each process, which a perf map or a jitdump may name. */
#ifndef STACKTOP_PROCESS_JIT_CODE_H
#define STACKTOP_PROCESS_JIT_CODE_H

#include "ingest/ingest.h"
#include "process/tasks.h"

/* A live module with the pids and owner that decide which perf map is the process's. No path. */
struct module_record generated_describe_live(uint32_t pid, uint32_t tid);

/* Notes, while the process is still there, what is needed to find its perf map later. */
void generated_expect(struct tasks *tasks, const struct thread *thread);

/* From now on the process's generated code is named by the jitdump that it has mapped. */
void generated_use_dump(struct tasks *tasks, const struct thread *thread, const char *path);

/* The place of an address in generated code at a time. */
struct code_place generated_place(struct tasks *tasks, const struct thread *thread,
                                  uint64_t address, uint64_t time);

/* Drops the process's module and dump, as at exec. */
void generated_forget(struct tasks *tasks, struct process *process);

#endif
