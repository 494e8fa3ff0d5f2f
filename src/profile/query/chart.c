#include "profile/query/chart.h"

#include "base/containers/map.h"
#include "base/sums.h"
#include "profile/model/weight.h"

enum {
    MOST_ROWS = 512,          /* of calls, and of frames */
    RUNNING_PER_WAITING = 10, /* how much more a thread's running counts towards being shown */
};

struct ranked_thread {
    uint32_t thread;
    uint64_t activity;
};

/* The stack that has had most of a column, and the spans in it that ended first and last. */
struct column {
    timed_stack stack;
    uint64_t weight;
    const struct timed_span *first;
    const struct timed_span *last;
};

struct builder {
    struct chart *chart;
    timed_span_list stacks;
    timed_span_list calls;
    VEC(struct ranked_thread) threads;
    function_path path;
};

uint32_t chart_column(const struct chart *chart, uint64_t time)
{
    struct time_range range = chart->range;
    if (time >= range.to)
        return chart->columns - 1;
    return (uint32_t)weight_share(chart->columns, saturating_rise(range.from, time),
                                  range.to - range.from);
}

static uint64_t column_start(const struct chart *chart, uint32_t column)
{
    return chart->range.from +
           weight_share(chart->range.to - chart->range.from, column, chart->columns);
}

static uint64_t overlap(struct time_range first, struct time_range second)
{
    return saturating_rise(MAX(first.from, second.from), MIN(first.to, second.to));
}

static void collect(void *context, const struct timed_span *span)
{
    struct builder *builder = context;
    uint64_t activity = overlap(span->time, builder->chart->range);
    if (span->is_idle)
        activity = 0;
    else if (span->kind & (TIMED_WAIT | TIMED_MERGED))
        activity /= RUNNING_PER_WAITING;
    VEC_EXTEND(&builder->threads, (size_t)span->thread + 1);
    struct ranked_thread *thread = &builder->threads.items[span->thread];
    *thread = (struct ranked_thread){span->thread, saturating_sum(thread->activity, activity + 1)};
    timed_span_list *list = span->kind == TIMED_CALL ? &builder->calls : &builder->stacks;
    VEC_PUSH(list, *span);
}

static int compare_threads(const void *left, const void *right)
{
    const struct ranked_thread *first = left;
    const struct ranked_thread *second = right;
    return first->activity != second->activity ? COMPARE(second->activity, first->activity)
                                               : COMPARE(first->thread, second->thread);
}

static void rank_threads(struct builder *builder, uint32_t tid)
{
    struct chart *chart = builder->chart;
    VEC_SORT(&builder->threads, compare_threads);
    VEC_EACH (ranked, &builder->threads) {
        if (ranked->activity == 0)
            break;
        if (tid != 0 && timed_spans_thread(chart->spans, ranked->thread)->tid == tid)
            chart->shown = chart->threads.count;
        VEC_PUSH(&chart->threads, ranked->thread);
    }
}

static void keep_thread(timed_span_list *list, uint32_t thread)
{
    size_t kept = 0;
    VEC_EACH (span, list)
        if (span->thread == thread)
            list->items[kept++] = *span;
    list->count = kept;
}

/* Where calls meet in a column, a wide one yields it, and of narrow ones the longest stays. */
static void place_call(chart_row *row, struct chart_box box)
{
    struct chart_box *last = row->count > 0 ? &VEC_LAST(row) : NULL;
    if (last && last->to > box.from) {
        if (last->from < box.from)
            last->to = box.from;
        else if (box.time.to - box.time.from > last->time.to - last->time.from)
            row->count--;
        else
            box.from = last->to;
    }
    if (box.from < box.to)
        VEC_PUSH(row, box);
}

static void add_calls(struct builder *builder)
{
    struct chart *chart = builder->chart;
    VEC_EACH (call, &builder->calls) {
        size_t depth = 0;
        for (timed_stack at = call->stack; at != 0 && depth <= MOST_ROWS;
             at = timed_spans_parent(chart->spans, at))
            depth++;
        if (depth > MOST_ROWS)
            continue;
        uint32_t from = chart_column(chart, call->time.from);
        uint32_t to =
            call->time.to >= chart->range.to ? chart->columns : chart_column(chart, call->time.to);
        VEC_EXTEND(&chart->rows, depth);
        place_call(&chart->rows.items[depth - 1],
                   (struct chart_box){call->time, timed_spans_leaf(chart->spans, call->stack), from,
                                      MAX(to, from + 1), true});
    }
    chart->call_rows = chart->rows.count;
}

static void hold_contests(const struct builder *builder, struct column *winners)
{
    const struct chart *chart = builder->chart;
    struct map places = {0};
    VEC(struct column) entrants = {0};
    VEC_EACH (span, &builder->stacks) {
        for (uint32_t x = chart_column(chart, span->time.from);
             x <= chart_column(chart, span->time.to); x++) {
            size_t at = map_index(&places, x, span->stack, entrants.count);
            if (at == entrants.count)
                VEC_PUSH(&entrants, (struct column){span->stack, .first = span});
            struct column *entrant = &entrants.items[at];
            entrant->last = span;
            entrant->weight += overlap(span->time, (struct time_range){column_start(chart, x),
                                                                       column_start(chart, x + 1)});
            if (entrant->weight > winners[x].weight)
                winners[x] = *entrant;
        }
    }
    map_free(&places);
    VEC_FREE(&entrants);
}

/* A frame prolongs the box to its left if it is the same one, under the same callers. */
static void add_column(struct builder *builder, const struct column *columns, uint32_t x)
{
    struct chart *chart = builder->chart;
    const struct column *column = &columns[x];
    timed_spans_path(chart->spans, column->stack, &builder->path);
    size_t depth = MIN(builder->path.count, MOST_ROWS);
    VEC_EXTEND(&chart->rows, chart->call_rows + depth);
    bool continues = x > 0;
    for (size_t level = 0; level < depth; level++) {
        chart_row *row = &chart->rows.items[chart->call_rows + level];
        struct chart_box box = {{column->first->time.from, column->last->time.to},
                                builder->path.items[level],
                                x,
                                x + 1};
        box.is_exact = level + 1 == builder->path.count && column->first == column->last &&
                       column->first->kind == TIMED_WAIT;
        struct chart_box *last = row->count > 0 ? &VEC_LAST(row) : NULL;
        continues = continues && last && last->to == x && last->function == box.function &&
                    !(box.is_exact && last->is_exact && last->time.from != box.time.from);
        if (continues)
            *last = (struct chart_box){{last->time.from, box.time.to},
                                       box.function,
                                       last->from,
                                       box.to,
                                       last->is_exact && box.is_exact};
        else
            VEC_PUSH(row, box);
    }
}

static void add_stacks(struct builder *builder)
{
    struct column *columns = xcalloc(builder->chart->columns, sizeof *columns);
    timed_span_list_line_up(&builder->stacks);
    hold_contests(builder, columns);
    for (uint32_t x = 0; x < builder->chart->columns; x++)
        if (columns[x].first)
            add_column(builder, columns, x);
    free(columns);
}

static void free_rows(struct chart *chart)
{
    VEC_EACH (row, &chart->rows)
        VEC_FREE(row);
    VEC_FREE(&chart->rows);
}

void chart_build(struct chart *chart, struct profile *profile, const struct query *query,
                 uint32_t tid, uint32_t columns)
{
    struct builder builder = {chart};
    free_rows(chart);
    chart->threads.count = chart->shown = chart->call_rows = 0;
    chart->columns = MAX(columns, 1);
    timed_spans_aim(&chart->spans, profile, query);
    chart->range = timed_spans_range(chart->spans);
    if (chart->range.from < chart->range.to)
        timed_spans_each(chart->spans, TIMED_STACKS | TIMED_CALL, collect, &builder);
    rank_threads(&builder, tid);
    if (chart->threads.count > 0) {
        keep_thread(&builder.calls, chart->threads.items[chart->shown]);
        keep_thread(&builder.stacks, chart->threads.items[chart->shown]);
        add_calls(&builder);
        add_stacks(&builder);
    }
    VEC_FREE(&builder.stacks);
    VEC_FREE(&builder.calls);
    VEC_FREE(&builder.threads);
    VEC_FREE(&builder.path);
}

const struct chart_box *chart_box_near(const struct chart *chart, size_t row, uint32_t column)
{
    const struct chart_box *before = NULL;
    if (row >= chart->rows.count)
        return NULL;
    VEC_EACH (box, &chart->rows.items[row]) {
        if (box->from > column)
            return before && column - before->to < box->from - column ? before : box;
        if (box->to > column)
            return box;
        before = box;
    }
    return before;
}

void chart_free(struct chart *chart)
{
    free_rows(chart);
    VEC_FREE(&chart->threads);
    timed_spans_free(chart->spans);
    chart->spans = NULL;
}
