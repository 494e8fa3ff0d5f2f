/* Reads the few kinds of Python's objects that names are found in. */
#ifndef STACKTOP_RUNTIME_PYTHON_OBJECTS_H
#define STACKTOP_RUNTIME_PYTHON_OBJECTS_H

#include "runtime/python/layout.h"

enum {
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16, /* also the length of a string */
};

struct python_heap {
    struct target_memory *memory;
    const struct python_layout *layout;
};

/* Whether a type has this name, of at most 15 bytes. A program may have its own copy of a type. */
bool python_type_is(struct python_heap heap, uint64_t type, const char *name);

/* Appends a string as UTF-8. */
bool python_read_string(struct python_heap heap, uint64_t address, struct buffer *out);

/* The value that an instance of a class written in Python has under a name, or 0. */
uint64_t python_attribute(struct python_heap heap, uint64_t object, const char *name);

#endif
