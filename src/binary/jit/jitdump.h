/*
 * A jit-PID.dump file, which a JIT announces by mapping it. It says when each piece of code was
 * loaded, so code that takes the place of other code can be told from it. The file may be growing.
 *
 * A location in a MODULE_JITDUMP is a key: the run-time address, with the number of earlier loads
 * at that address in its top bits. A key can be made before the JIT has written its record.
 */
#ifndef STACKTOP_BINARY_JIT_JITDUMP_H
#define STACKTOP_BINARY_JIT_JITDUMP_H

#include "base/containers/buffer.h"
#include "stream/record.h"

struct jitdump;

/* Whether a mapped file has the name of a jitdump. */
bool jitdump_is_path(const char *path);

/*
 * Opens the dump of a MODULE_JITDUMP through the record's descriptor, or else its path. The
 * record's descriptors stay the caller's. NULL if it is missing or has the wrong owner.
 */
struct jitdump *jitdump_open(const struct module_record *module, const char *symfs);

/* Releases a dump. Accepts NULL. */
void jitdump_close(struct jitdump *dump);

/*
 * Sets the key of the code that was at `address` at `time`, and returns whether the file has any
 * code there yet. Cheap; reads on in the file when due.
 */
bool jitdump_key(struct jitdump *dump, uint64_t address, uint64_t time, uint64_t *key);

/* The run-time address in a key. */
uint64_t jitdump_address(uint64_t key);

/* Reads the records that have been appended. False if there are none. */
bool jitdump_read_on(struct jitdump *dump);

/* The name and source line of a key, valid until the next call. False if the file lacks it yet. */
bool jitdump_describe(struct jitdump *dump, uint64_t key, struct frame *frame);

#endif
