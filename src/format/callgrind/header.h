/* The "key: value" lines of a callgrind file, which say what the numbers of a cost line mean. */
#ifndef STACKTOP_FORMAT_CALLGRIND_HEADER_H
#define STACKTOP_FORMAT_CALLGRIND_HEADER_H

#include "format/callgrind/events.h"

enum {
    CALLGRIND_MOST_POSITIONS = 3
};

enum callgrind_position {
    POSITION_LINE,
    POSITION_ADDRESS,
    POSITION_OTHER,
};

/* Starts as `{.events.emitter = emitter}`. */
struct callgrind_header {
    struct callgrind_events events;
    enum callgrind_position positions[CALLGRIND_MOST_POSITIONS];
    size_t position_count; /* 0 until stated, which means a line alone */
    bool expects_totals;   /* the creator always ends a part with them, and they have not come */
};

/* Splits a header line. False if the line is not one. */
bool callgrind_split_header(struct span line, struct span *key, struct span *value);

/* Whether the format defines a key. */
bool callgrind_is_header_key(struct span key);

/* Takes in a header line. */
bool callgrind_header_read(struct callgrind_header *header, struct span key, struct span value,
                           struct error *error);

#endif
