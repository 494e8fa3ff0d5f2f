/* Names the generated code of one process, and renames it as its map or jitdump grows. */
#ifndef STACKTOP_BINARY_SYMBOLIZE_JIT_NAMES_H
#define STACKTOP_BINARY_SYMBOLIZE_JIT_NAMES_H

#include "binary/symbolize/name_sink.h"

struct jit_names;

/* For a MODULE_ANONYMOUS or MODULE_JITDUMP, whose record must outlive the result. */
struct jit_names *jit_names_new(struct name_sink *out, const struct module_record *module,
                                const char *symfs);

/* Releases the names and closes their files. Accepts NULL. */
void jit_names_free(struct jit_names *names);

/* Answers for one address if it has a name. Stand-ins come from the source, which knows regions. */
void jit_names_ask(struct jit_names *names, uint64_t address);

/*
 * Reads on and renames. If code stays unnamed it gives the cure for `runtime`, the name of the
 * program or library that is thought to have generated it. False once nothing can change any more.
 */
bool jit_names_refresh(struct jit_names *names, const char *runtime, bool last);

#endif
