/* Converts here rather than with iconv, whose modules a static program cannot load. */
#include "format/io/input_filter.h"

#include "base/text.h"

enum {
    BYTE_ORDER_MARK = 0xfeff,
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATE_BITS = 10,
    FIRST_PAIRED_CHARACTER = 0x10000,
    LAST_CHARACTER = 0x10ffff,
};

struct encoding {
    size_t unit_size;
    bool big_endian;
};

static const struct encoding utf16_little = {2, false};
static const struct encoding utf16_big = {2, true};
static const struct encoding utf32_little = {4, false};
static const struct encoding utf32_big = {4, true};

static uint32_t next_unit(struct cursor *in, const struct encoding *encoding)
{
    cursor_set_big_endian(in, encoding->big_endian);
    return encoding->unit_size == 2 ? cursor_u16(in) : cursor_u32(in);
}

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
    return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

/* Fails the cursor if the character is not all there yet. */
static uint32_t next_character(struct cursor *in, const struct encoding *encoding)
{
    uint32_t unit = next_unit(in, encoding);
    if (!is_surrogate(unit, HIGH_SURROGATES)) {
        bool valid = unit <= LAST_CHARACTER && !is_surrogate(unit, LOW_SURROGATES);
        return valid ? unit : TEXT_REPLACEMENT_CHARACTER;
    }
    struct cursor ahead = *in;
    uint32_t low = next_unit(&ahead, encoding);
    if (!ahead.failed && !is_surrogate(low, LOW_SURROGATES))
        return TEXT_REPLACEMENT_CHARACTER;
    *in = ahead;
    return FIRST_PAIRED_CHARACTER + ((unit - HIGH_SURROGATES) << SURROGATE_BITS) +
           (low - LOW_SURROGATES);
}

static enum filter_status convert(const struct encoding *encoding, struct cursor *in,
                                  struct buffer *out)
{
    for (;;) {
        struct cursor ahead = *in;
        uint32_t character = next_character(&ahead, encoding);
        if (ahead.failed)
            return FILTER_GOES_ON;
        text_add_character(out, character);
        *in = ahead;
    }
}

/* Without a mark, content is taken for text if it has no control codes and is largely ASCII. */
static bool is_text_in(struct cursor head, const struct encoding *encoding)
{
    size_t units = MIN(head.left, (size_t)FILTER_SNIFF_BYTES) / encoding->unit_size;
    size_t ascii = 0;
    for (size_t i = 0; i < units; i++) {
        uint32_t unit = next_unit(&head, encoding);
        if (i == 0 && unit == BYTE_ORDER_MARK)
            return true;
        bool is_layout = unit == '\t' || unit == '\n' || unit == '\r' || unit == '\033';
        if ((unit < ' ' && !is_layout) || unit > LAST_CHARACTER)
            return false;
        ascii += unit < 0x80;
    }
    return ascii >= 2 && ascii * 4 >= units;
}

#define ENCODING_FILTER(encoding, label)                                                           \
    static enum filter_status encoding##_step(void *state, struct cursor *in, struct buffer *out)  \
    {                                                                                              \
        (void)state;                                                                               \
        return convert(&encoding, in, out);                                                        \
    }                                                                                              \
    static const struct input_filter encoding##_filter = {.name = label, .step = encoding##_step}

ENCODING_FILTER(utf16_little, "UTF-16");
ENCODING_FILTER(utf16_big, "UTF-16");
ENCODING_FILTER(utf32_little, "UTF-32");
ENCODING_FILTER(utf32_big, "UTF-32");

const struct input_filter *filter_for_encoding(struct cursor head)
{
    /* The mark of little-endian UTF-32 starts with that of UTF-16, so it is tried first. */
    if (is_text_in(head, &utf32_little))
        return &utf32_little_filter;
    if (is_text_in(head, &utf32_big))
        return &utf32_big_filter;
    if (is_text_in(head, &utf16_little))
        return &utf16_little_filter;
    return is_text_in(head, &utf16_big) ? &utf16_big_filter : NULL;
}
