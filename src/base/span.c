#include "base/span.h"

struct span span_take_last_word(struct span *span)
{
    const char *end = span_end(span_trim_end(*span));
    const char *start = end;
    while (start > span->at && !is_blank(start[-1]))
        start--;
    *span = span_between(span->at, start);
    return span_between(start, end);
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
        uint64_t digit = (uint64_t)(span.at[i] - '0');
        if (digit > 9 || (sum >= UINT64_MAX / 10 && sum > (UINT64_MAX - digit) / 10))
            return false;
        sum = sum * 10 + digit;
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
