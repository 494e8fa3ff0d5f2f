#include "format/perf_data/order.h"

enum {
    TIDY_EVERY = 4096
};

/* Old files have no marks. Past this much, order is kept only within such a stretch. */
static const size_t MOST_ROUND_BYTES = 128 * MIB;

static void deliver(struct record_order *order, struct cursor bytes)
{
    bytes.swapped = order->swapped;
    order->refused += !ingest_record(order->ingest, bytes);
    if (++order->delivered % TIDY_EVERY == 0)
        ingest_tidy(order->ingest);
}

/* Most of a DWARF file is unused room for stacks, which keeps its place but is not copied. */
static void add_copy(struct buffer *copies, struct cursor bytes, struct cursor unused)
{
    size_t before = (size_t)(unused.at - bytes.at);
    buffer_reserve(copies, bytes.left);
    buffer_add(copies, bytes.at, before);
    copies->size += unused.left;
    buffer_add(copies, unused.at + unused.left, bytes.left - before - unused.left);
}

uint64_t record_order_add(struct record_order *order, struct cursor bytes)
{
    uint64_t time = ingest_time_of(order->ingest, bytes);
    if (time == 0 || time == UINT64_MAX) {
        deliver(order, bytes);
        return 0;
    }
    struct buffer *copies = &order->copies[order->round % 2];
    VEC_PUSH(&order->waiting, (struct waiting_record){time, order->round, (uint32_t)copies->size,
                                                      (uint32_t)bytes.left});
    add_copy(copies, bytes, ingest_unused_part(order->ingest, bytes));
    order->newest = MAX(order->newest, time);
    if (copies->size + order->waiting.count * sizeof *order->waiting.items > MOST_ROUND_BYTES)
        record_order_end_round(order);
    return time;
}

static int compare_records(const void *first, const void *second)
{
    const struct waiting_record *a = first;
    const struct waiting_record *b = second;
    if (a->time != b->time)
        return COMPARE(a->time, b->time);
    return a->round != b->round ? COMPARE(a->round, b->round) : COMPARE(a->offset, b->offset);
}

void record_order_end_round(struct record_order *order)
{
    VEC_SORT(&order->waiting, compare_records);
    size_t kept = 0;
    VEC_EACH (record, &order->waiting) {
        if (record->time > order->newest_before)
            order->waiting.items[kept++] = *record;
        else
            deliver(order, cursor_over(order->copies[record->round % 2].bytes + record->offset,
                                       record->size));
    }
    order->waiting.count = kept;
    order->newest_before = order->newest;
    order->copies[++order->round % 2].size = 0;
}

void record_order_flush(struct record_order *order)
{
    order->newest_before = UINT64_MAX;
    record_order_end_round(order);
}

void record_order_finish(struct record_order *order)
{
    record_order_flush(order);
    VEC_FREE(&order->waiting);
    buffer_free(&order->copies[0]);
    buffer_free(&order->copies[1]);
}
