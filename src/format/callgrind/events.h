/* The events of a callgrind file: those that cost lines list, and those derived from them. */
#ifndef STACKTOP_FORMAT_CALLGRIND_EVENTS_H
#define STACKTOP_FORMAT_CALLGRIND_EVENTS_H

#include "base/error.h"
#include "base/span.h"
#include "stream/emitter.h"

/* What is known of an event, in any part of the file. */
struct callgrind_event {
    char *long_name; /* NULL until an "event:" line gives this and the formula, which may be "" */
    char *formula;
    event_id id; /* 0 until it is in the stream */
    size_t column_plus_one;
};

struct callgrind_term {
    uint64_t factor;
    size_t column;
};

/* An event of the part at hand. */
struct callgrind_column {
    uint32_t word;
    event_id event;
    size_t terms_end; /* its terms follow those of the column before */
    uint64_t cost;    /* on the line at hand */
    uint64_t sum;     /* of the self costs */
};

/* Starts as `{.emitter = emitter}`. */
struct callgrind_events {
    struct emitter *emitter;
    struct intern words;
    VEC(struct callgrind_event) known; /* by id of `words`, less one */
    VEC(uint32_t) derived_words;
    VEC(struct callgrind_column) columns; /* the listed ones, then the derived ones */
    size_t listed;
    VEC(struct callgrind_term) terms;
    size_t formula_bytes;
    bool is_settled;
};

/* Parses a decimal number, or a hexadecimal one after 0x. */
bool callgrind_parse_number(struct span word, uint64_t *value);

/* Takes the value of "event: WORD = FORMULA : LONG NAME", whose last two parts are optional. */
bool callgrind_events_describe(struct callgrind_events *events, struct span value,
                               struct error *error);

/* Takes the value of "events: WORD...". */
bool callgrind_events_list(struct callgrind_events *events, struct span value, struct error *error);

/* Completes the columns once the header is over, since its lines come in any order. */
void callgrind_events_settle(struct callgrind_events *events);

/* Sets the derived costs from the first `given` listed ones; the rest are 0. False on overflow. */
bool callgrind_events_derive(struct callgrind_events *events, size_t given);

/* Releases the tables. */
void callgrind_events_free(struct callgrind_events *events);

#endif
