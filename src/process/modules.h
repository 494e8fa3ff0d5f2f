/*
 * The files that processes map. Each is opened once however many map it, and enters the stream
 * only when a sample falls in it. A bounded number stay open after their last mapping has gone.
 */
#ifndef STACKTOP_PROCESS_MODULES_H
#define STACKTOP_PROCESS_MODULES_H

#include "binary/code/function_exits.h"
#include "process/loaded_file.h"
#include "process/roots.h"
#include "process/system.h"
#include "stream/emitter.h"

/* What a runtime knows that a wait on a futex in some frame would be for. */
enum lock_hint {
    HINT_NONE,
    HINT_GIL,
    HINT_SCRIPT_LOCK,
    HINT_SCRIPT_PARKING, /* such a lock, but each waiter sleeps on a word of its own */
};

/* An address in a module's own terms. */
struct code_place {
    uint64_t address;
    module_id module;
    bool in_kernel;
    bool is_script;    /* the address is a number from runtime/script_names.h */
    uint8_t lock_hint; /* enum lock_hint */
};

struct module {
    struct module_record record;  /* owns its path; the id is 0 until it is emitted */
    struct memory_mapping origin; /* its first mapping, which identifies the file */
    struct root *root;
    const char *symfs;
    struct loaded_file *file; /* NULL if it is not at hand */
    bool was_sought;
    bool is_nameless; /* the file at its path is another, so nobody may name it from there */
    bool is_from_memory;
    char *function;                           /* the name of all its code, if it is a BPF program */
    VEC(struct symbol_table *) symbol_tables; /* one for each filter that has been asked for */
    struct arena made_names;                  /* of symbols that no table has */
    struct exit_finder *exits;                /* see module_exits() */
    uint64_t key;
    size_t users;
};

/* Starts as `{.emitter = ..., .system = ...}`. */
struct modules {
    struct emitter *emitter; /* may be NULL if no module is to be emitted */
    const struct profiled_system *system;
    const char *symfs;
    bool is_this_host;   /* recorded: the records were taken on this machine */
    bool is_this_kernel; /* and on the same release of its kernel */
    struct registry by_key;
    VEC(struct module *) idle; /* open but unmapped, the oldest first */
    struct intern id_paths;
    VEC(struct build_id) ids; /* by id_paths */
    struct intern labels;
    struct map label_of; /* for the modules whose code we name ourselves */
};

/* The module of a mapping of a file or the vdso, with a reference for the caller. */
struct module *modules_acquire(struct modules *modules, const struct memory_mapping *mapping,
                               uint32_t tid, struct root *root);

/* A module without a file, with a reference for the caller. It takes over the path. */
struct module *module_new(struct module_record record, struct root *root);

/* Drops a reference. Accepts NULL. */
void modules_release(struct modules *modules, struct module *module);

/* The module's file, which is looked for now if it has not been. NULL if it is not at hand. */
struct loaded_file *modules_file(struct modules *modules, struct module *module);

/* Gives a module the file that was found for it, or NULL. */
void module_adopt_file(struct module *module, struct elf_file *elf);

/* Call it when a descriptor could not be had. Later warnings would blame the file. */
void modules_explain_shortage(struct modules *modules);

/* The code and data symbols of a module that has a file, and of its debug file; read on first use.
 */
const struct symbol_table *module_symbols(struct module *module);

/*
 * At least those that `filter` wants; all if it is NULL. Give one while samples are coming, since
 * to sort all of a large file's takes longer than a ring lasts.
 */
const struct symbol_table *module_some_symbols(struct module *module, symbol_filter *filter);

/* The finder of the exits of such a module's functions, made on first use. */
struct exit_finder *module_exits(struct module *module);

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
