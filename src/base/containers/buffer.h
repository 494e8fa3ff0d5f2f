/* A growable run of bytes or text. A zeroed buffer is empty; set `size` to 0 to reuse one. */
#ifndef STACKTOP_BASE_CONTAINERS_BUFFER_H
#define STACKTOP_BASE_CONTAINERS_BUFFER_H

#include "base/containers/vec.h"

#include <stdint.h>

struct buffer {
    char *bytes;
    size_t size;
    size_t capacity;
};

/* Makes room for `extra` more bytes and returns where they go. The caller adds to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->bytes || extra > buffer->capacity - buffer->size)
        buffer->bytes = vec_grow(buffer->bytes, &buffer->capacity, buffer->size + extra, 1);
    return buffer->bytes + buffer->size;
}

/* Appends one byte. */
static inline void buffer_add_char(struct buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

/* Appends an unsigned LEB128 integer. */
static inline void buffer_add_uleb(struct buffer *buffer, uint64_t value)
{
    char *next = buffer_reserve(buffer, (64 + 6) / 7);
    for (; value >= 0x80; value >>= 7)
        *next++ = (char)(value | 0x80);
    *next++ = (char)value;
    buffer->size = (size_t)(next - buffer->bytes);
}

/* Appends `size` bytes. */
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);

/* Appends a C string, without its terminator. */
void buffer_add_text(struct buffer *buffer, const char *text);

/* Appends formatted text. */
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The contents as a C string, valid until the buffer changes. */
NEVER_NULL char *buffer_text(struct buffer *buffer);

/* Removes the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);

/* Releases the memory and leaves the buffer empty. */
void buffer_free(struct buffer *buffer);

#endif
