/* A piece of text inside a larger one, without a terminator, and the steps that take it apart. */
#ifndef STACKTOP_BASE_SPAN_H
#define STACKTOP_BASE_SPAN_H

#include "base/containers/buffer.h"
#include "base/containers/intern.h"

#include <stdbool.h>
#include <string.h>

struct span {
    const char *at;
    size_t size;
};

/* The text from `start` up to `end`. */
static inline struct span span_between(const char *start, const char *end)
{
    return (struct span){start, (size_t)(end - start)};
}

/* All of a C string. */
static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

/* Just past the last byte. */
static inline const char *span_end(struct span span)
{
    return span.at + span.size;
}

/* All but the first `count` bytes, which must exist. */
static inline struct span span_after(struct span span, size_t count)
{
    return (struct span){count > 0 ? span.at + count : span.at, span.size - count};
}

/* Whether two spans hold the same text. */
static inline bool span_equal(struct span first, struct span second)
{
    return first.size == second.size &&
           (first.size == 0 || memcmp(first.at, second.at, first.size) == 0);
}

/* Whether the span holds exactly `text`. */
static inline bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

/* Whether the span begins with `prefix`. */
static inline bool span_starts_with(struct span span, const char *prefix)
{
    return span.size >= strlen(prefix) && memcmp(span.at, prefix, strlen(prefix)) == 0;
}

/* Whether the span ends with `suffix`. */
static inline bool span_ends_with(struct span span, const char *suffix)
{
    size_t size = strlen(suffix);
    return span.size >= size && memcmp(span_end(span) - size, suffix, size) == 0;
}

/* Removes `prefix` if it is there, and says whether it was. */
static inline bool span_drop_prefix(struct span *span, const char *prefix)
{
    if (!span_starts_with(*span, prefix))
        return false;
    *span = span_after(*span, strlen(prefix));
    return true;
}

/* Removes `suffix` if it is there, and says whether it was. */
static inline bool span_drop_suffix(struct span *span, const char *suffix)
{
    if (!span_ends_with(*span, suffix))
        return false;
    span->size -= strlen(suffix);
    return true;
}

/* The first `byte` in the span, or NULL. */
static inline const char *span_find(struct span span, char byte)
{
    return span.size > 0 ? memchr(span.at, byte, span.size) : NULL;
}

/* The first `text` in the span, or NULL. */
static inline const char *span_find_text(struct span span, const char *text)
{
    return span.size > 0 ? memmem(span.at, span.size, text, strlen(text)) : NULL;
}

/* Whether a byte is a space or a tab. */
static inline bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

/* Whether a byte is a decimal digit, in any locale. */
static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Without blanks at the start. */
static inline struct span span_trim_start(struct span span)
{
    while (span.size > 0 && is_blank(span.at[0]))
        span = span_after(span, 1);
    return span;
}

/* Without blanks at the end. */
static inline struct span span_trim_end(struct span span)
{
    while (span.size > 0 && is_blank(span.at[span.size - 1]))
        span.size--;
    return span;
}

/* Without blanks at either end. */
static inline struct span span_trim(struct span span)
{
    return span_trim_end(span_trim_start(span));
}

/* Removes and returns the first blank-separated word, which is empty if there is none. */
static inline struct span span_take_word(struct span *span)
{
    struct span rest = span_trim_start(*span);
    size_t size = 0;
    while (size < rest.size && !is_blank(rest.at[size]))
        size++;
    *span = span_after(rest, size);
    return (struct span){rest.at, size};
}

/* Removes and returns the last blank-separated word, which is empty if there is none. */
struct span span_take_last_word(struct span *span);

/* Removes the text up to and with the first `separator`, or all, and returns it without. */
struct span span_take_until(struct span *span, char separator);

/* Parses all of the span as a decimal number that fits. */
bool span_to_decimal(struct span span, uint64_t *value);

/* Parses all of the span as a hexadecimal number that fits, with or without 0x. */
bool span_to_hex(struct span span, uint64_t *value);

/* The text of an id in a table. */
static inline struct span span_of_interned(const struct intern *table, uint32_t id)
{
    return (struct span){intern_text(table, id), table->strings.items[id - 1].size};
}

/* Whether the text is that of `id`, which may be 0. A right guess is cheaper than a search. */
static inline bool span_is_interned_as(struct span text, const struct intern *table, uint32_t id)
{
    return id != 0 && span_equal(text, span_of_interned(table, id));
}

/* Replaces the contents of `out` with the span, and returns them as a C string. */
NEVER_NULL char *span_copy(struct span span, struct buffer *out);

#endif
