/* Objects on V8's heap. Any may have moved or died, so each read is checked and bounded. */
#ifndef STACKTOP_RUNTIME_V8_HEAP_H
#define STACKTOP_RUNTIME_V8_HEAP_H

#include "base/containers/buffer.h"
#include "runtime/v8/layout.h"

/* As V8 stores one: an object's address plus 1, or an integer in the upper half. */
typedef uint64_t v8_value;

enum {
    V8_WORD = 8,
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_ITEMS = 16,
    V8_SHARED_DATA = 8, /* its bytecode, or what leads to that */
    V8_SCRIPT_ID = 64,
    V8_HEAD_BYTES = 96,
    V8_REMEMBERED_MAPS = 251,
    V8_REMEMBERED_PLACES = 1024,
};

/* Starts zeroed but for its first two fields. */
struct v8_heap {
    struct target_memory *memory;
    const struct v8_layout *layout;
    struct {
        v8_value map;
        uint16_t type;
    } maps[V8_REMEMBERED_MAPS];
    uint64_t in_bodies[V8_REMEMBERED_PLACES]; /* hashes of places that are in no epilogue */
};

/* The first bytes of an object, padded with zeros. */
struct v8_object {
    v8_value self;
    uint16_t type; /* in V8's numbering */
    uint8_t bytes[V8_HEAD_BYTES];
};

/* Whether a value looks like a strong reference. */
static inline bool v8_is_pointer(v8_value value)
{
    return (value & 7) == 1 && value >> 47 == 0 && value >> 16 != 0;
}

/* The integer in a value that is one. */
static inline int32_t v8_integer(v8_value value)
{
    return (int32_t)(value >> 32);
}

/* What a reference, weak or not, refers to. */
static inline v8_value v8_strong(v8_value value)
{
    return value & ~(v8_value)2;
}

/* The word at an offset in an object's head. */
static inline v8_value v8_field(const struct v8_object *object, size_t offset)
{
    v8_value value;
    memcpy(&value, object->bytes + offset, sizeof value);
    return value;
}

/* The word at an offset in an object that has not been read, or 0. */
static inline v8_value v8_peek(struct v8_heap *heap, v8_value object, uint64_t offset)
{
    return v8_is_pointer(object) ? target_word(heap->memory, object - 1 + offset) : 0;
}

/* An item of an array of values, or 0. */
static inline v8_value v8_item(struct v8_heap *heap, v8_value array, uint32_t index)
{
    return v8_peek(heap, array, V8_ARRAY_ITEMS + (uint64_t)index * V8_WORD);
}

/* Whether `map` is the first word of objects of a type. */
bool v8_map_is(struct v8_heap *heap, v8_value map, enum v8_type type);

/* Reads an object of any of V8's internal types. */
bool v8_read_any(struct v8_heap *heap, v8_value value, struct v8_object *object);

/* Reads an object, and fails unless it has the type. */
bool v8_read(struct v8_heap *heap, v8_value value, enum v8_type type, struct v8_object *object);

/* Replaces the content of `out` with that of a byte array or of bytecode. Empty on failure. */
struct cursor v8_read_bytes(struct v8_heap *heap, v8_value array, struct buffer *out);

/* The length of a string, or 0 for anything else. */
uint32_t v8_string_length(struct v8_heap *heap, v8_value string);

/* Takes the UTF-16 units of a string, a piece at a time. Embed it and use CONTAINER_OF. */
struct v8_text_sink {
    void (*take)(struct v8_text_sink *sink, const uint16_t *units, size_t count);
};

/* Sends the first `most` units of a string. False if not all of them could be read. */
bool v8_read_text(struct v8_heap *heap, v8_value string, uint32_t most, struct v8_text_sink *sink);

/* Appends a name as UTF-8. What is no string is an empty name; false if it cannot be read. */
bool v8_add_name(struct v8_heap *heap, v8_value string, struct buffer *out);

#endif
