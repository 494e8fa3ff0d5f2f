/* Unwinds a made-up stack through a runtime, and has that name the frames. */
#ifndef STACKTOP_TESTS_FUZZ_WALKS_H
#define STACKTOP_TESTS_FUZZ_WALKS_H

#include "runtime/runtime.h"

enum {
    STACK_BYTES = 512,
    REGISTERS = 16,
    WALKS = 8,
    TAIL_BYTES = STACK_BYTES + sizeof(uint64_t) * (REGISTERS + WALKS),
};

/* `tail` has the stack, then the registers, and then the address at which each walk starts. */
void fuzz_walk(const struct runtime *runtime, const struct runtime_host *host, void *state,
               struct cursor tail, uint64_t stack_start);

#endif
