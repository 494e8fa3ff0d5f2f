/* Names addresses in the kernel that a stream was taken on, which may not be the running one. */
#ifndef STACKTOP_BINARY_SYMBOLIZE_KERNEL_NAMES_H
#define STACKTOP_BINARY_SYMBOLIZE_KERNEL_NAMES_H

#include "base/containers/buffer.h"
#include "binary/symbolize/name_sink.h"

struct kernel_names;

/* The name of all kernel code whose function is unknown. */
#define KERNEL_STAND_IN "[kernel]"

/* Reads the symbols that fit `module`, the first MODULE_KERNEL of a stream, or sends a notice. */
struct kernel_names *kernel_names_new(struct name_sink *out, const struct module_record *module,
                                      const char *symfs);

/* Releases the symbols. Accepts NULL. */
void kernel_names_free(struct kernel_names *names);

/* Answers for one address. */
void kernel_names_ask(struct kernel_names *names, const struct module_record *module,
                      uint64_t address);

/* Looks for modules and BPF programs loaded meanwhile. True if there is more to look for. */
bool kernel_names_refresh(struct kernel_names *names, bool last);

#endif
