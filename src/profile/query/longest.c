#include "profile/query/longest.h"

struct ranking {
    struct longest *longest;
    size_t most;
    uint64_t to_beat;
};

static int compare_spans(const void *left, const void *right)
{
    struct time_range first = ((const struct timed_span *)left)->time;
    struct time_range second = ((const struct timed_span *)right)->time;
    int order = COMPARE(second.to - second.from, first.to - first.from);
    return order != 0 ? order : COMPARE(first.from, second.from);
}

static void keep_best(struct ranking *ranking)
{
    timed_span_list *rows = &ranking->longest->rows;
    VEC_SORT(rows, compare_spans);
    if (rows->count <= ranking->most)
        return;
    ranking->to_beat = rows->items[ranking->most].time.to - rows->items[ranking->most].time.from;
    rows->count = ranking->most;
}

static void consider(void *context, const struct timed_span *span)
{
    struct ranking *ranking = context;
    struct longest *longest = ranking->longest;
    if (span->time.to - span->time.from <= ranking->to_beat || span->is_idle)
        return;
    VEC_PUSH(&longest->rows, *span);
    if (longest->rows.count / 2 > ranking->most)
        keep_best(ranking);
}

void longest_find(struct longest *longest, struct profile *profile, const struct query *query,
                  unsigned kinds, size_t most)
{
    struct ranking ranking = {longest, most};
    longest->rows.count = 0;
    timed_spans_aim(&longest->spans, profile, query);
    timed_spans_each(longest->spans, kinds, consider, &ranking);
    keep_best(&ranking);
}

void longest_free(struct longest *longest)
{
    timed_spans_free(longest->spans);
    VEC_FREE(&longest->rows);
    longest->spans = NULL;
}
