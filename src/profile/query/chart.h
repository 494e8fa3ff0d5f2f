/* One thread's probed calls and stacks over time, as boxes on a number of columns. */
#ifndef STACKTOP_PROFILE_QUERY_CHART_H
#define STACKTOP_PROFILE_QUERY_CHART_H

#include "profile/query/timed_spans.h"

struct chart_box {
    struct time_range time;
    function_id function;
    uint32_t from; /* columns */
    uint32_t to;
    bool is_exact; /* one call or one wait, whose time was measured */
};

typedef VEC(struct chart_box) chart_row; /* from left to right */

/* Starts zeroed, and can be filled again and again. It does not change when the profile does. */
struct chart {
    struct timed_spans *spans;
    struct time_range range;
    uint32_t columns;
    VEC(uint32_t) threads; /* those in the range, the most active first */
    size_t shown;          /* a place in `threads` */
    VEC(chart_row) rows;   /* calls by depth, then frames by depth */
    size_t call_rows;
};

/*
 * Charts the thread `tid` or, if the range has none such, the most active. Each column shows the
 * stack that took most of its time.
 */
void chart_build(struct chart *chart, struct profile *profile, const struct query *query,
                 uint32_t tid, uint32_t columns);

/* The column that a time falls in, or the nearest. */
uint32_t chart_column(const struct chart *chart, uint64_t time);

/* The box of a row that is at a column, or else nearest to it. NULL if the row has none. */
const struct chart_box *chart_box_near(const struct chart *chart, size_t row, uint32_t column);

/* Releases the memory. */
void chart_free(struct chart *chart);

#endif
