/* How to make each well-known runtime name the code that it compiles. */
#ifndef STACKTOP_BINARY_JIT_HINT_H
#define STACKTOP_BINARY_JIT_HINT_H

#include "base/buffer.h"

#include <stdbool.h>

/* Whether a program or library, given by its base name, is a runtime that we have advice for. */
bool jit_hint_is_known(const char *program);

/* Appends the cure for process `pid` of that runtime, or a general one for any other. */
void jit_hint_add(struct buffer *out, const char *program, uint32_t pid);

#endif
