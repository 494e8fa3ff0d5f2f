/*
 * The files that processes map. Each is opened once however many map it, and enters the stream
 * only when a sample falls in it. A bounded number stay open after their last mapping has gone.
 */
#ifndef STACKTOP_PROCESS_MODULES_H
#define STACKTOP_PROCESS_MODULES_H

#include "ingest/perf_record.h"
#include "process/loaded_file.h"
#include "process/roots.h"
#include "stream/emitter.h"

struct module {
    struct module_record record; /* owns its path; the id is 0 until it is emitted */
    struct perf_mapping origin;  /* its first mapping, which identifies the file */
    struct root *root;
    struct loaded_file *file; /* NULL if it is not at hand */
    bool was_sought;
    bool is_nameless; /* the file at its path is another, so nobody may name it from there */
    bool is_from_memory;
    char *function; /* the name of all its code, if it is a BPF program */
    uint64_t key;
    size_t users;
};

/* Starts as `{.emitter = ...}`. */
struct modules {
    struct emitter *emitter;
    bool live;
    const char *symfs;
    bool is_this_host;   /* not live: the records were taken on this machine */
    bool is_this_kernel; /* and on the same release of its kernel */
    struct registry by_key;
    VEC(struct module *) idle; /* open but unmapped, the oldest first */
    struct intern id_paths;
    VEC(struct build_id) ids; /* by id_paths */
    struct intern labels;
    struct map label_of; /* for the modules whose code we name ourselves */
};

/*
 * The module of a mapping of a file or the vdso, with a reference for the caller. A live file is
 * opened at once, through the thread that mapped it, since files vanish.
 */
struct module *modules_acquire(struct modules *modules, const struct perf_mapping *mapping,
                               uint32_t tid, struct root *root);

/* A module without a file, with a reference for the caller. It takes over the path. */
struct module *module_new(struct module_record record, struct root *root);

/* Drops a reference. Accepts NULL. */
void modules_release(struct modules *modules, struct module *module);

/* The module's file, which is looked for now if it has not been. NULL if it is not at hand. */
struct loaded_file *modules_file(struct modules *modules, struct module *module);

/* Defines a module in the stream. */
void modules_emit(struct modules *modules, struct module *module);

/* The module's id in the stream, defining it on first use. */
static inline module_id modules_id(struct modules *modules, struct module *module)
{
    if (!module->record.id)
        modules_emit(modules, module);
    return module->record.id;
}

/* The location of an address in a module, or in none if `module` is 0. */
location_id modules_location(struct modules *modules, module_id module, uint64_t address);

/* Gives the build id of a path, for mappings that do not carry one. */
void modules_set_build_id(struct modules *modules, const char *path, struct build_id id);

/* The build id that was given for a path; unknown if none was. */
struct build_id modules_build_id(const struct modules *modules, const char *path);

/* Closes the idle files and releases the memory. Every reference must have been dropped. */
void modules_free(struct modules *modules);

#endif
