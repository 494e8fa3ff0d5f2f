/* Stops a library's computation that hostile input can make endless. */
#ifndef STACKTOP_BASE_CPU_LIMIT_H
#define STACKTOP_BASE_CPU_LIMIT_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Returns what `work` does, or false if it had used that much CPU time first. It may be cut off at
 * any instruction, so it must not allocate or lock. Uses SIGVTALRM, on the calling thread alone.
 */
bool cpu_limit_run(uint64_t nanoseconds, bool (*work)(void *context), void *context);

#endif
