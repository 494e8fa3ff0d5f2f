/* How to make each well-known runtime name the code that it compiles. */
#ifndef STACKTOP_BINARY_JIT_JIT_HINT_H
#define STACKTOP_BINARY_JIT_JIT_HINT_H

#include "base/containers/buffer.h"
#include "stream/record.h"

/* Whether a program or library, given by its base name, is a runtime that we have advice for. */
bool jit_hint_is_known(const char *program);

/* Whether it is one that generates no code unless asked, so that stacks show only its insides. */
bool jit_hint_is_interpreter(const char *program);

/*
 * Appends how to get names for the code of `module`, which that runtime or any other generates.
 * If its map `is_foreign`, that is what stands in the way.
 */
void jit_hint_add(struct buffer *out, const char *program, const struct module_record *module,
                  bool is_foreign);

#endif
