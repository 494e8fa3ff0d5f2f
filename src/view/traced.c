#include "view/traced.h"

#include "base/errno_name.h"
#include "profile/calls.h"
#include "view/figures.h"

static int compare_rows(const void *first, const void *second)
{
    const struct traced_row *a = first;
    const struct traced_row *b = second;
    int order =
        COMPARE(a->calls.flags & CALLS_ARE_SYSTEM_CALLS, b->calls.flags & CALLS_ARE_SYSTEM_CALLS);
    if (order == 0)
        order = COMPARE(b->calls.total, a->calls.total);
    return order ? order : COMPARE(a->index, b->index);
}

static struct traced_row read_row(const struct profile *profile, size_t index)
{
    struct traced_row row = {index, profile_traced(profile, index),
                             profile_traced_span(profile, index)};
    for (uint32_t i = 0; i < row.calls.latencies.count; i++)
        histogram_add(&row.latencies, row.calls.latencies.items[i].key,
                      row.calls.latencies.items[i].count);
    for (uint32_t i = 0; i < row.calls.errors.count; i++) {
        struct tally error = row.calls.errors.items[i];
        row.failures += error.count;
        buffer_printf(&row.errors, "%s%s %s", i > 0 ? ", " : "", errno_name(error.key).text,
                      units_count(error.count).text);
    }
    row.calls.latencies = row.calls.errors = (struct tally_list){0};
    return row;
}

void traced_rows_read(struct traced_rows *traced, const struct profile *profile)
{
    traced_rows_free(traced);
    for (size_t index = 0; index < profile_traced_count(profile); index++)
        VEC_PUSH(&traced->rows, read_row(profile, index));
    VEC_SORT(&traced->rows, compare_rows);
}

void traced_rows_free(struct traced_rows *traced)
{
    VEC_EACH (row, &traced->rows) {
        histogram_free(&row->latencies);
        buffer_free(&row->errors);
    }
    VEC_FREE(&traced->rows);
}

/* Joins neighbours until the bars fit in `lines`, so that the slowest calls are never cut off. */
static size_t merge_bars(struct histogram_bar *bars, size_t count, size_t lines)
{
    size_t each = (count + lines - 1) / lines;
    for (size_t i = 0; i < count; i++) {
        struct histogram_bar *merged = &bars[i / each];
        if (i % each == 0) {
            *merged = bars[i];
        } else {
            merged->high = bars[i].high;
            merged->count += bars[i].count;
        }
    }
    return (count + each - 1) / each;
}

void traced_draw_histogram(const struct traced_row *row, struct pane pane)
{
    struct histogram_bar bars[HISTOGRAM_OCTAVES];
    size_t count = histogram_bars(&row->latencies, bars);
    if (count == 0 || pane.height <= 0) {
        pane_wrap(pane, 0, ROLE_DIM,
                  row->calls.count ? " Counted, but not timed." : " No calls yet.");
        return;
    }
    count = merge_bars(bars, count, (size_t)pane.height);
    uint64_t most = 1;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, bars[i].count);
    for (size_t i = 0; i < count; i++) {
        struct pen pen = pane_pen(pane, (int)i);
        pen_text(&pen, ROLE_DIM, " <");
        pen_right(&pen, ROLE_TEXT, AMOUNT_WIDTH - 1,
                  units_time(bars[i].high + (bars[i].high < UINT64_MAX)).text);
        pen_right(&pen, ROLE_TEXT, PERCENT_WIDTH, units_scaled(bars[i].count).text);
        pen_blank(&pen, 1);
        pen_bar(&pen, ROLE_USER, pen_room(&pen) - 1, (double)bars[i].count / (double)most);
    }
}
