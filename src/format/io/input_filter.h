/* The layers that content may be wrapped in: compressions, and text encodings other than UTF-8. */
#ifndef STACKTOP_FORMAT_IO_INPUT_FILTER_H
#define STACKTOP_FORMAT_IO_INPUT_FILTER_H

#include "base/containers/buffer.h"
#include "base/cursor.h"

enum {
    FILTER_SNIFF_BYTES = 512,       /* enough to choose a filter */
    FILTER_STEP_BYTES = 256 * 1024, /* about the most that one step produces */
    FILTER_WINDOW_LOG = 28,         /* a header may ask for 256 MiB of history, and no more */
};

enum filter_status {
    FILTER_GOES_ON,
    FILTER_MEMBER_ENDED, /* another member may follow, for which the filter is opened anew */
    FILTER_DAMAGED,
    FILTER_TOO_WIDE, /* past FILTER_WINDOW_LOG */
    FILTER_UNDECODABLE,
};

struct input_filter {
    const char *name;

    /* New state for one member. */
    void *(*open)(void);
    /* Takes what it can from `in` and appends to `out`. NULL if this build lacks the library. */
    enum filter_status (*step)(void *state, struct cursor *in, struct buffer *out);
    void (*close)(void *state);

    const char *charset; /* for iconv, in an encoding, which has none of the functions */
};

/* The decompressor for content that starts with `head`, or NULL. */
const struct input_filter *filter_for_compression(struct cursor head);

/* The encoding whose byte order mark starts `head`, if that is UTF-16 or UTF-32, or NULL. */
const struct input_filter *filter_for_encoding(struct cursor head);

/* The step of an encoding: appends the whole characters of `in`, and its mark too, as UTF-8. */
enum filter_status filter_decode(const struct input_filter *filter, struct cursor *in,
                                 struct buffer *out);

#endif
