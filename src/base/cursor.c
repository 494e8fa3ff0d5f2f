#include "base/cursor.h"

int64_t cursor_sleb(struct cursor *cursor)
{
    size_t before = cursor->left;
    uint64_t value = cursor_uleb(cursor);
    if (cursor->failed)
        return 0;
    size_t bits = 7 * (before - cursor->left);
    if (bits > 0 && bits < 64 && (value >> (bits - 1)) != 0)
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *end = cursor->left > 0 ? memchr(cursor->at, 0, cursor->left) : NULL;
    if (!end) {
        cursor_fail(cursor);
        return "";
    }
    return (const char *)cursor_take(cursor, (size_t)(end - cursor->at) + 1);
}
