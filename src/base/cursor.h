/*
 * The bounded reader under every binary parser. A read past the end yields zeroes and sets
 * `failed`, which stays set, so a parser reads a whole structure and checks once.
 */
#ifndef STACKTOP_BASE_CURSOR_H
#define STACKTOP_BASE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool swapped; /* the data's byte order is not the host's */
    bool failed;
};

/* A cursor over `size` bytes in the host's byte order. */
static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .left = size};
}

/* Sets the byte order of the data. */
static inline void cursor_set_big_endian(struct cursor *cursor, bool big_endian)
{
    cursor->swapped = big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

/* Marks the data as malformed, so that every later read fails. */
static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

/* Steps over `size` bytes and returns where they start, or NULL if there are too few. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *start = cursor->at;
    if (size > 0)
        cursor->at += size;
    cursor->left -= (size_t)size;
    return start;
}

/* Copies the next `size` bytes, or zeroes if there are too few. */
static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

/* The next byte. */
static inline uint8_t cursor_u8(struct cursor *cursor)
{
    uint8_t value;
    cursor_copy(cursor, &value, sizeof value);
    return value;
}

/* The next 16-bit integer. */
static inline uint16_t cursor_u16(struct cursor *cursor)
{
    uint16_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swapped ? __builtin_bswap16(value) : value;
}

/* The next 32-bit integer. */
static inline uint32_t cursor_u32(struct cursor *cursor)
{
    uint32_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swapped ? __builtin_bswap32(value) : value;
}

/* The next 64-bit integer. */
static inline uint64_t cursor_u64(struct cursor *cursor)
{
    uint64_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swapped ? __builtin_bswap64(value) : value;
}

/* The next integer of `size` bytes, which is 4 or 8. */
static inline uint64_t cursor_word(struct cursor *cursor, size_t size)
{
    return size == sizeof(uint32_t) ? cursor_u32(cursor) : cursor_u64(cursor);
}

/* The next unsigned LEB128 integer. Fails on one longer than ten bytes. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    uint64_t value = 0;
    for (size_t i = 0; i < cursor->left && 7 * i < 64; i++) {
        uint8_t byte = cursor->at[i];
        value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            cursor->at += i + 1;
            cursor->left -= i + 1;
            return value;
        }
    }
    cursor_fail(cursor);
    return 0;
}

/* The next signed LEB128 integer. */
int64_t cursor_sleb(struct cursor *cursor);

/* The next zero-terminated string, in place. Fails and yields "" if it has no end. */
const char *cursor_string(struct cursor *cursor);

/* Steps over `size` bytes and returns a cursor over them. Both fail if there are too few. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    return (struct cursor){
        .at = start,
        .left = cursor->failed ? 0 : (size_t)size,
        .swapped = cursor->swapped,
        .failed = cursor->failed,
    };
}

#endif
