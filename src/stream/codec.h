/* Records as bytes: a kind, a length and the fields, as stacktop(5) specifies. */
#ifndef STACKTOP_STREAM_CODEC_H
#define STACKTOP_STREAM_CODEC_H

#include "base/containers/buffer.h"
#include "base/cursor.h"
#include "stream/record.h"

/* One direction of one stream. Starts zeroed, apart from `in_process`. */
struct codec {
    bool in_process;    /* carry descriptors and MODULE_IS_LIVE, which no file may hold */
    uint64_t last_time; /* sample times are stored as differences */
    struct buffer fields;
    VEC(struct frame) frames;
    VEC(struct tally) latencies;
    VEC(struct tally) errors;
};

enum decode_result {
    DECODE_RECORD,
    DECODE_UNKNOWN_KIND, /* from a later version; it was skipped */
    DECODE_NEEDS_MORE,   /* the input is empty or ends inside a record, and was not moved */
    DECODE_MALFORMED,
};

/* Appends a record. Names longer than LIMIT_NAME_BYTES are cut there. */
void codec_encode(struct codec *codec, const struct record *record, struct buffer *out);

/*
 * Reads the next record, which borrows from the input and the codec until the next call. Fields
 * that an earlier version did not write are zero. Ids are not checked against their definitions.
 */
enum decode_result codec_decode(struct codec *codec, struct cursor *in, struct record *record);

/* Releases the codec's scratch memory. */
void codec_free(struct codec *codec);

#endif
