/* V8's tables from an offset in machine code or bytecode to a place in the source. */
#ifndef STACKTOP_RUNTIME_V8_POSITIONS_H
#define STACKTOP_RUNTIME_V8_POSITIONS_H

#include "runtime/v8/layout.h"

enum {
    V8_NOWHERE = -1
};

struct v8_position {
    int32_t character; /* in the script, or V8_NOWHERE */
    int32_t inlining;  /* which inlined call it is in, or V8_NOWHERE */
};

/* Unpacks a SourcePosition. */
struct v8_position v8_position_of(uint64_t packed);

/* The last position of a table at or before an offset. */
struct v8_position v8_position_at(const struct v8_layout *layout, struct cursor table,
                                  uint32_t offset);

/* The offset of the bytecode from which the baseline code at an offset was made, or V8_NOWHERE. */
int32_t v8_baseline_origin(const struct v8_layout *layout, struct cursor table,
                           struct cursor bytecode, uint32_t offset);

#endif
