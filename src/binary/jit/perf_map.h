/*
 * A /tmp/perf-PID.map file, in which a JIT lists "START SIZE NAME" for its code. The file may come
 * late, grow, or be written anew. It has no times, so a line is dated by the file's last change
 * before we read it.
 *
 * A location in a MODULE_ANONYMOUS is a key: the run-time address, and, if that has been reused, a
 * hash of the name in its top bits. Two readers then agree whichever versions of the file they saw.
 */
#ifndef STACKTOP_BINARY_JIT_PERF_MAP_H
#define STACKTOP_BINARY_JIT_PERF_MAP_H

#include "base/containers/arena.h"
#include "base/containers/buffer.h"
#include "binary/jit/code_index.h"
#include "stream/record.h"

#include <sys/stat.h>

enum perf_map_state {
    PERF_MAP_MISSING,
    PERF_MAP_FOREIGN, /* it belongs to neither the target's user nor root, and is ignored */
    PERF_MAP_READ,
};

/* Starts zeroed. */
struct perf_map {
    enum perf_map_state state;
    struct code_index index;
    VEC(const char *) names; /* by range */
    VEC(uint64_t) times;     /* likewise */
    struct arena storage;
    struct stat seen;     /* the file when it was last read */
    uint64_t consumed;    /* the end of its last whole line */
    uint64_t fingerprint; /* of the bytes just before that, to notice rewriting */
    code_range_list found;
    bool was_rewritten;
    int kept; /* the file that was last found, or 0 */
};

/* Whether a file of JIT names may be believed: anybody can create one in /tmp. */
bool perf_map_trusts(const struct module_record *module, const struct stat *status);

/*
 * Reads what is new in an open map. A last line without its line break is taken only if the map
 * `is_final`. False if nothing changed.
 */
bool perf_map_read(struct perf_map *map, int descriptor, bool is_final);

/*
 * Finds the map of a module's process, and does the same if it is to be trusted. The file is kept
 * open, since its path may go with the process: deleted, or unmounted with a container.
 */
bool perf_map_update(struct perf_map *map, const struct module_record *module, const char *symfs,
                     bool is_final);

/* Sets the key of the code that was at `address` at `time`, and returns whether it has a name. */
bool perf_map_key(struct perf_map *map, uint64_t address, uint64_t time, uint64_t *key);

/* The name of the code with a key, valid until the next update, or NULL. */
const char *perf_map_find(struct perf_map *map, uint64_t key);

/* Releases the file and the memory, and leaves the map zeroed. */
void perf_map_free(struct perf_map *map);

#endif
