/* Java methods by the address of their Method: names, source files and lines. */
#ifndef STACKTOP_RUNTIME_HOTSPOT_METHODS_H
#define STACKTOP_RUNTIME_HOTSPOT_METHODS_H

#include "runtime/hotspot/vm.h"

#define NO_BYTECODE UINT32_MAX

struct java_method {
    const char *name;   /* "java.util.HashMap.get" */
    const char *source; /* "java/util/HashMap.java", or the class if it names no file */
    bool has_source;
    uint64_t code; /* the address of its first bytecode */
    uint32_t code_size;
    struct cursor lines;
    uint32_t number;
    uint64_t known_from; /* before this time, another may have had its address */
    uint64_t checked_at;
    uint64_t ran_at; /* the time of the sample for which it was checked */
};

/* Starts as `{.vm = vm}`. */
struct java_methods {
    struct vm *vm;
    struct registry by_address;
    struct arena memory;
    uint32_t count;
    struct map place_of; /* by number and bytecode */
    place_list places;
};

/* The method that was at an address at a time, or NULL if that is not certain. */
const struct java_method *methods_find(struct java_methods *methods, uint64_t address,
                                       uint64_t time);

/* The frame of a method that is at the bytecode with this index, or at NO_BYTECODE. */
struct code_place methods_place(struct java_methods *methods, const struct java_method *method,
                                uint32_t bytecode);

/* The memory that is held. */
size_t methods_bytes(const struct java_methods *methods);

/* Forgets every method. It can be used again. */
void methods_clear(struct java_methods *methods);

#endif
