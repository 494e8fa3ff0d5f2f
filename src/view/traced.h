/* The traced functions and system calls as they stood at one moment, and the details of one. */
#ifndef STACKTOP_VIEW_TRACED_H
#define STACKTOP_VIEW_TRACED_H

#include "base/histogram.h"
#include "view/scene.h"

struct traced_row {
    size_t index;              /* for profile_traced() */
    struct calls_record calls; /* without its tallies */
    uint64_t span;
    uint64_t failures;
    struct histogram latencies;
    struct buffer errors; /* "ENOENT 12, EAGAIN 3" */
};

/* Starts zeroed, and can be filled again and again. It does not change when the profile does. */
struct traced_rows {
    VEC(struct traced_row) rows; /* functions, then system calls; each by falling total time */
};

/* Reads the rows from the profile. */
void traced_rows_read(struct traced_rows *traced, const struct profile *profile);

/* Releases the rows and leaves none. */
void traced_rows_free(struct traced_rows *traced);

/* Draws a row's latency histogram, from the top of the pane. */
void traced_draw_histogram(const struct traced_row *row, struct pane pane);

#endif
