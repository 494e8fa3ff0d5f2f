/*
 * Turns the addresses of one stream into RECORD_NAMES, and gaps into notices. A symbolizer belongs
 * to one thread. The pipeline runs one of each depth, so that debug files never delay plain names.
 */
#ifndef STACKTOP_BINARY_SYMBOLIZE_SYMBOLIZER_H
#define STACKTOP_BINARY_SYMBOLIZE_SYMBOLIZER_H

#include "stream/record.h"

#include <stdatomic.h>

struct symbolizer;

enum symbolizer_depth {
    SYMBOLIZE_QUICKLY, /* the file's own tables, kallsyms, JIT maps; answers every address */
    SYMBOLIZE_DEEPLY,  /* debug files, inlines, lines, downloads; answers where it knows more */
};

struct symbolizer_options {
    enum symbolizer_depth depth;
    const char *symfs;         /* where the profiled system's files are, or NULL */
    bool needs_build_id;       /* use only files whose build id is known to match */
    const atomic_bool *cancel; /* another thread sets it to cut long work short; may be NULL */
};

/* A symbolizer that answers into `sink`. It opens nothing until an address is asked for. */
struct symbolizer *symbolizer_new(const struct symbolizer_options *options, struct sink *sink);

/* Releases a symbolizer and the descriptors it was given. Accepts NULL. */
void symbolizer_free(struct symbolizer *symbolizer);

/* Learns of a module, and takes over its descriptors. */
void symbolizer_add_module(struct symbolizer *symbolizer, const struct module_record *module);

/* Names an address of a module that was added. */
void symbolizer_name(struct symbolizer *symbolizer, module_id module, uint64_t address);

/*
 * Looks again at what can change (JIT maps, downloads) and renames what it can. With `last`, it
 * waits for downloads to end. Returns whether a later call could still find more.
 */
bool symbolizer_refresh(struct symbolizer *symbolizer, bool last);

#endif
