/* Rebuilds a mapped file from a process's memory, for when the file itself is out of reach. */
#ifndef STACKTOP_PROCESS_MEMORY_IMAGE_H
#define STACKTOP_PROCESS_MEMORY_IMAGE_H

#include "binary/elf/elf_file.h"
#include "ingest/perf_record.h"

/*
 * A copy of the read-only segments of the file that a thread has at `mapping`: its code, unwind
 * tables, build id and exported names. It has no section headers and none of the process's data.
 * NULL if the memory may not be read, holds something else by now, or the file is very large.
 */
struct elf_file *memory_image_open(const struct perf_mapping *mapping, uint32_t tid);

#endif
