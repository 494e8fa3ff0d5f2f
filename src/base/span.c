#include "base/span.h"

struct span span_take_last_word(struct span *span)
{
    *span = span_trim_end(*span);
    const char *end = span_end(*span);
    while (span->size > 0 && !is_blank(span->at[span->size - 1]))
        span->size--;
    return span_between(span_end(*span), end);
}

struct span span_take_until(struct span *span, char separator)
{
    const char *found = span_find(*span, separator);
    struct span taken = found ? span_between(span->at, found) : *span;
    *span = span_after(*span, taken.size + (found != NULL));
    return taken;
}

bool span_to_decimal(struct span span, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < span.size; i++) {
        if (!is_digit(span.at[i]) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, span.at[i] - '0', &sum))
            return false;
    }
    *value = sum;
    return span.size > 0;
}

bool span_to_hex(struct span span, uint64_t *value)
{
    span_drop_prefix(&span, "0x");
    uint64_t sum = 0;
    for (size_t i = 0; i < span.size; i++) {
        int letter = (span.at[i] | 0x20) - 'a';
        if (sum >> 60 || !(is_digit(span.at[i]) || (letter >= 0 && letter < 6)))
            return false;
        sum = sum << 4 | (uint64_t)(is_digit(span.at[i]) ? span.at[i] - '0' : letter + 10);
    }
    *value = sum;
    return span.size > 0;
}

char *span_copy(struct span span, struct buffer *out)
{
    out->size = 0;
    buffer_add(out, span.at, span.size);
    return buffer_text(out);
}
