/*
 * The modules that a symbolizer has been told of. Thousands may come and go, so only those used
 * lately keep their descriptors and their tables; the others are opened again by path if need be.
 */
#ifndef STACKTOP_BINARY_SYMBOLIZE_MODULE_STORE_H
#define STACKTOP_BINARY_SYMBOLIZE_MODULE_STORE_H

#include "binary/symbolize/code_file.h"
#include "binary/symbolize/jit_names.h"

struct known_module {
    struct module_record record; /* with our own copy of the path */
    uint64_t last_used;
    struct code_file *code;  /* or NULL, until it is needed again */
    struct jit_names *jit;   /* or NULL */
    VEC(uint64_t) postponed; /* addresses that wait for its large DWARF to be loaded */
    bool is_exhausted;       /* there is nothing to learn by opening it again */
    bool was_reported;       /* in a notice */
    bool was_fetched;        /* or is being */
};

/* Starts zeroed. */
struct module_store {
    VEC(struct known_module *) modules;
    struct map places;                  /* an id to its index there, plus one */
    VEC(struct known_module *) holders; /* those with descriptors or tables */
    uint64_t uses;
};

/* Adds a module, and takes over its descriptors. */
void module_store_add(struct module_store *store, const struct module_record *record);

/* A module, which then counts as just used. NULL if the id is unknown. */
struct known_module *module_store_use(struct module_store *store, module_id id);

/* The file of a module, as module_file_open() finds it, and never one that has replaced it. */
struct elf_file *module_store_open(const struct known_module *module, struct module_search *search);

/* Notes that a module has gained tables, and makes room by releasing those of others. */
void module_store_hold(struct module_store *store, struct known_module *module);

/* Releases a module's descriptors and tables. */
void module_store_release(struct module_store *store, struct known_module *module);

/* Releases everything. */
void module_store_free(struct module_store *store);

#endif
