/* The "key: value" lines of a callgrind file, which say what the numbers of a cost line mean. */
#ifndef STACKTOP_FORMAT_CALLGRIND_HEADER_H
#define STACKTOP_FORMAT_CALLGRIND_HEADER_H

#include "base/error.h"
#include "base/span.h"
#include "stream/emitter.h"

enum {
    CALLGRIND_MOST_POSITIONS = 3
};

enum callgrind_position {
    POSITION_LINE,
    POSITION_ADDRESS,
    POSITION_OTHER,
};

struct callgrind_column {
    event_id event;
    uint64_t sum; /* of the self costs of the part at hand */
};

/* Starts as `{.emitter = emitter}`. */
struct callgrind_header {
    struct emitter *emitter;
    enum callgrind_position positions[CALLGRIND_MOST_POSITIONS];
    size_t position_count; /* 0 until stated, which means a line alone */
    VEC(struct callgrind_column) columns;
    bool expects_totals; /* the creator always ends a part with them, and they have not come */

    struct intern event_words; /* an event's id is that of its word in "events:" */
    struct intern described_words;
    VEC(char *) descriptions; /* by id of `described_words`, less one */
};

/* Splits a header line. False if the line is not one. */
bool callgrind_split_header(struct span line, struct span *key, struct span *value);

/* Parses a decimal number, or a hexadecimal one after 0x. */
bool callgrind_parse_number(struct span word, uint64_t *value);

/* Whether the format defines a key. */
bool callgrind_is_header_key(struct span key);

/* Takes in a header line. */
bool callgrind_header_read(struct callgrind_header *header, struct span key, struct span value,
                           struct error *error);

/* Releases the tables. */
void callgrind_header_free(struct callgrind_header *header);

#endif
