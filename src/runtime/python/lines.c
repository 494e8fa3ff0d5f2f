/* Lines are summed as unsigned numbers, so that garbage wraps around. */
#include "runtime/python/lines.h"

enum {
    NO_LINE_IN_3_10 = 0x80,
    /* The kinds of entries since 3.11. Those from ONE_LINE on move by 0, 1 and 2 lines. */
    ONE_LINE = 10,
    NO_COLUMNS = 13,
    LONG_FORM = 14,
    ENTRY_START = 0x80,
    MORE_CHUNKS = 0x40,
};

/* By a signed byte. */
static uint32_t moved(uint32_t line, uint8_t step)
{
    return line + step - (step > INT8_MAX ? 256U : 0U);
}

/* Pairs of steps, in bytes and lines, from one start of a line to the next. */
static uint32_t line_in_3_9(struct cursor table, uint32_t line, uint64_t offset)
{
    for (uint64_t start = 0; table.left >= 2 && (start += cursor_u8(&table)) <= offset;)
        line = moved(line, cursor_u8(&table));
    return line;
}

/* Pairs of a range's length and its step in lines. */
static uint32_t line_in_3_10(struct cursor table, uint32_t line, uint64_t offset)
{
    for (uint64_t end = 0; table.left >= 2 && end <= offset;) {
        end += cursor_u8(&table);
        uint8_t step = cursor_u8(&table);
        line = step == NO_LINE_IN_3_10 ? line : moved(line, step);
    }
    return line;
}

/* Chunks of six bits, the lowest first, and the sign in the lowest bit. */
static uint32_t take_signed(struct cursor *table)
{
    uint32_t value = 0;
    uint8_t chunk = MORE_CHUNKS;
    for (unsigned shift = 0; shift < 32 && (chunk & MORE_CHUNKS); shift += 6) {
        chunk = cursor_u8(table);
        value |= (uint32_t)(chunk & (MORE_CHUNKS - 1)) << shift;
    }
    return value & 1 ? 0 - (value >> 1) : value >> 1;
}

/* An entry's first byte has its kind and its number of code units. Columns are skipped. */
static uint32_t line_in_3_11(struct cursor table, uint32_t line, uint64_t offset)
{
    for (uint64_t end = 0; table.left > 0 && end <= offset;) {
        uint8_t first = cursor_u8(&table);
        if (!(first & ENTRY_START))
            continue;
        unsigned kind = first >> 3 & 0xf;
        end += ((uint64_t)(first & 7) + 1) * 2;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += take_signed(&table);
        else if (kind >= ONE_LINE && kind < NO_COLUMNS)
            line += kind - ONE_LINE;
    }
    return line;
}

uint32_t python_line_at(unsigned minor, struct cursor table, uint32_t first_line, uint64_t offset)
{
    uint32_t line = minor == 9    ? line_in_3_9(table, first_line, offset)
                    : minor == 10 ? line_in_3_10(table, first_line, offset)
                                  : line_in_3_11(table, first_line, offset);
    return line <= INT32_MAX ? line : 0;
}
