#include "runtime/v8/positions.h"

enum {
    IS_EXTERNAL = 1, /* a line of V8's own source */
    CHARACTER_BITS = 30,
    INLINING_BITS = 16,
    WIDENING_PREFIXES = 2, /* the first opcodes; each selects the next scale */
};

struct v8_position v8_position_of(uint64_t packed)
{
    int32_t character = (int32_t)(packed >> 1 & ((1U << CHARACTER_BITS) - 1));
    int32_t inlining = (int32_t)(packed >> (1 + CHARACTER_BITS) & ((1U << INLINING_BITS) - 1));
    return (struct v8_position){packed & IS_EXTERNAL ? V8_NOWHERE : character - 1, inlining - 1};
}

struct v8_position v8_position_at(const struct v8_layout *layout, struct cursor table,
                                  uint32_t offset)
{
    /* A table counts from -1, which in bytecode stands for the entry to the function. */
    uint64_t reached = 0, packed = 0;
    while (table.left > 0) {
        reached += cursor_uleb(&table) >> (layout->at.has_flagged_positions ? 2 : 1);
        uint64_t zigzag = cursor_uleb(&table);
        if (table.failed || reached > (uint64_t)offset + 1)
            break;
        packed += zigzag >> 1 ^ -(zigzag & 1);
    }
    return v8_position_of(packed);
}

int32_t v8_baseline_origin(const struct v8_layout *layout, struct cursor table,
                           struct cursor bytecode, uint32_t offset)
{
    /* The table has the size of the prologue, then that of each bytecode's machine code. */
    size_t size = bytecode.left;
    for (uint64_t end = cursor_uleb(&table); end <= offset && !table.failed;) {
        size_t origin = size - bytecode.left;
        uint8_t opcode = cursor_u8(&bytecode);
        size_t scale = opcode < WIDENING_PREFIXES ? opcode + 1U : 0;
        uint8_t length = layout->opcode_sizes[scale][scale ? cursor_u8(&bytecode) : opcode];
        end += cursor_uleb(&table);
        if (length == 0 || bytecode.failed || table.failed)
            break;
        if (end > offset)
            return (int32_t)origin;
        cursor_take(&bytecode, length - 1U);
    }
    return V8_NOWHERE;
}
