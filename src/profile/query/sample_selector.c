#include "profile/query/sample_selector.h"
#include "base/sums.h"
#include "base/text.h"
#include "profile/model/weight.h"
#include "stream/heap.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    BATCH_SAMPLES = 64,
};

static bool chunk_is_unaffected(const struct log_chunk *chunk, const struct selection *old,
                                struct bounds bounds)
{
    bool was_touched = chunk->first < old->samples_seen && chunk_touches(chunk, old->bounds);
    if (!was_touched && !chunk_touches(chunk, bounds))
        return true;
    return chunk->first + chunk->count <= old->samples_seen &&
           chunk_is_within(chunk, old->bounds) && chunk_is_within(chunk, bounds);
}

/* Cells lie far apart in memory. Changing a batch of them lets the fetches overlap. */
static void reselect_chunk(struct selection *selection, const struct log_chunk *chunk,
                           struct bounds bounds)
{
    struct log_reader reader = log_read(chunk);
    for (uint32_t done = 0; done < chunk->count;) {
        struct {
            struct amount *amount;
            struct amount change; /* wraps around where the amount falls */
        } batch[BATCH_SAMPLES];
        size_t size = 0;
        for (; size < BATCH_SAMPLES && log_next(&reader); size++, done++) {
            struct amount change = sample_within(&reader.sample, bounds);
            if (chunk->first + done < selection->samples_seen)
                change = amount_less(change, sample_within(&reader.sample, selection->bounds));
            batch[size].amount = &selection->amounts.items[reader.sample.cell];
            batch[size].change = change;
            __builtin_prefetch(batch[size].amount, 1);
        }
        for (size_t i = 0; i < size; i++)
            amount_add(batch[i].amount, batch[i].change);
    }
}

static void select_range(struct sample_selector *selector)
{
    const struct detail *detail = &selector->profile->detail;
    struct selection *selection = &selector->selection;
    bool overlaps = selector->bounds.from < selection->bounds.to &&
                    selection->bounds.from < selector->bounds.to;
    if (selection->generation != selector->profile->generation || !overlaps)
        selection->samples_seen = selection->amounts.count = 0;
    VEC_EXTEND(&selection->amounts, detail->cells.cells.count);
    VEC_EACH (chunk, &detail->log.chunks) {
        if (!chunk_is_unaffected(chunk, selection, selector->bounds))
            reselect_chunk(selection, chunk, selector->bounds);
    }
    selection->bounds = selector->bounds;
    selection->samples_seen = detail->log.count;
    selection->generation = selector->profile->generation;
}

static uint64_t gross_weight(const struct sample_selector *selector, const struct cell *cell)
{
    const struct cell *cells = selector->profile->detail.cells.cells.items;
    return selector->is_whole_run ? cell->sum.weight
                                  : selector->selection.amounts.items[cell - cells].weight;
}

static bool is_folded(struct profile *profile, const struct cell *cell)
{
    return text_equal(stack_leaf(profile, cell->stack)->name, MARKER_OTHER);
}

/* What the memory cap has folded away is still freed under its whole stack. */
static void settle_folded(struct sample_selector *selector, uint64_t unmatched)
{
    const struct cell *cells = selector->profile->detail.cells.cells.items;
    struct amount *balances = selector->balances.items;
    uint64_t folded = 0;
    for (size_t id = 0; id < selector->balances.count; id++)
        if (balances[id].weight > 0 && is_folded(selector->profile, &cells[id]))
            folded += balances[id].weight;
    for (size_t id = 0; id < selector->balances.count && folded > 0; id++)
        if (balances[id].weight > 0 && is_folded(selector->profile, &cells[id]))
            balances[id].weight =
                weight_share(balances[id].weight, saturating_rise(unmatched, folded), folded);
}

/* Within a range, a stack that has shrunk counts as nothing. */
static void strike_balances(struct sample_selector *selector)
{
    const struct cell_table *table = &selector->profile->detail.cells;
    uint64_t unmatched = 0;
    selector->balances.count = 0;
    VEC_EXTEND(&selector->balances, table->cells.count);
    VEC_EACH (cell, &table->cells)
        if (cell->event == selector->parts[0])
            selector->balances.items[cell - table->cells.items].weight =
                gross_weight(selector, cell);
    VEC_EACH (cell, &table->cells) {
        if (cell->event != selector->parts[1])
            continue;
        const struct cell *twin =
            cells_find(table, &(struct cell){cell->stack, cell->thread, selector->parts[0]});
        uint64_t *balance =
            twin ? &selector->balances.items[twin - table->cells.items].weight : &(uint64_t){0};
        uint64_t beyond = saturating_rise(*balance, gross_weight(selector, cell));
        uint64_t ever_beyond = saturating_rise(twin ? twin->sum.weight : 0, cell->sum.weight);
        unmatched += MIN(beyond, ever_beyond);
        *balance = saturating_rise(gross_weight(selector, cell), *balance);
    }
    if (unmatched > 0)
        settle_folded(selector, unmatched);
}

void selector_select(struct sample_selector *selector)
{
    if (!selector->is_whole_run)
        select_range(selector);
    if (selector->is_balance)
        strike_balances(selector);
}

static bool lists_number(const struct filter *filter, uint32_t number)
{
    char text[16];
    snprintf(text, sizeof text, "%" PRIu32, number);
    return filter_lists(filter, text);
}

static bool keeps_thread(const struct filter *filter, const struct thread_record *thread)
{
    if (filter->kind == FILTER_THREAD_NAMES)
        return filter_lists(filter, thread->name);
    return lists_number(filter, filter->kind == FILTER_TIDS ? thread->tid : thread->pid);
}

static void filter_threads(struct sample_selector *selector, const struct query *query)
{
    size_t count = selector->profile->detail.threads.threads.count + 1;
    selector->hides_thread.count = selector->habits.of_thread.count = 0;
    selector->hides_idle = false;
    for (uint32_t i = 0; i < query->filter_count; i++) {
        const struct filter *filter = &query->filters[i];
        if (!filter_is_about_threads(filter))
            continue;
        VEC_EXTEND(&selector->hides_thread, count);
        if (filter->kind == FILTER_HIDE_IDLE) {
            selector->hides_idle = true;
            continue;
        }
        for (thread_id id = 0; id < count; id++)
            selector->hides_thread.items[id] |=
                !keeps_thread(filter, profile_thread(selector->profile, id));
    }
}

static struct bounds query_bounds(const struct sample_selector *selector, const struct query *query)
{
    const struct profile *profile = selector->profile;
    if (profile_event(profile, selector->event)->flags & EVENT_IS_GRAPH)
        return BOUNDS_ALL;
    struct time_range range = query->range;
    if (query->window > 0 && selector->range.to > query->window)
        range.from = MAX(range.from, selector->range.to - query->window);
    struct bounds bounds = model_bounds(profile, range);
    if (event_is_peak(profile_event(profile, selector->event)))
        bounds.from = 0;
    /* CPU time from before waits were collected would distort the wall time. */
    uint64_t since = profile_event(profile, selector->event)->since;
    if (selector->event == profile->wall && since > profile->origin)
        bounds.from = MAX(bounds.from, since);
    return bounds;
}

void selector_aim(struct sample_selector *selector, struct profile *profile,
                  const struct query *query, enum precision precision)
{
    struct error ignored;
    model_settle(profile);
    selector->profile = profile;
    selector->owned = 0;
    selector->named_callers.count = 0;
    selector->event = query_event(query, profile, &ignored);
    model_event_parts(profile, selector->event, selector->parts);
    selector->is_balance = profile_event(profile, selector->event)->flags & EVENT_IS_BALANCE;
    model_infer_stacks(profile, selector->event);
    selector->range = query_range(query, profile);
    selector->bounds = query_bounds(selector, query);
    selector->is_whole_run = selector->bounds.from == 0 && selector->bounds.to == UINT64_MAX;
    stack_filter_prepare(&selector->stack_filter, profile, query, precision);
    filter_threads(selector, query);
}

static bool take(struct sample_selector *selector, const struct logged_sample *logged,
                 sample_taker *taker, void *context)
{
    const struct cell *cell = &selector->profile->detail.cells.cells.items[logged->cell];
    struct amount amount = sample_within(logged, selector->bounds);
    if (amount_is_zero(amount))
        return true;
    struct shape shape = selector_shape(selector, cell);
    struct sample_record sample = {
        .event = cell->event,
        .thread = cell->thread,
        .stack = shape.node,
        .cpu_plus_one = logged->cpu_plus_one,
        .time = MIN(logged->time, selector->bounds.to),
        .weight = amount.weight,
        .count = amount.count,
        .detail = logged->detail ? logged->detail : "",
    };
    return (shape.traits & TRAIT_DROPPED) || taker(context, selector, sample);
}

bool selector_each_sample(struct sample_selector *selector, const bool *wanted, sample_taker *taker,
                          void *context)
{
    const struct detail *detail = &selector->profile->detail;
    const struct cell *cells = detail->cells.cells.items;
    VEC_EACH (chunk, &detail->log.chunks) {
        if (!chunk_touches(chunk, selector->bounds))
            continue;
        for (struct log_reader reader = log_read(chunk); log_next(&reader);) {
            if (wanted[cells[reader.sample.cell].event] &&
                !take(selector, &reader.sample, taker, context))
                return false;
        }
    }
    for (cell_id id = 0; id < detail->cells.cells.count; id++) {
        struct logged_sample whole = {.cell = id, .amount = cells[id].sum};
        if ((profile_event(selector->profile, cells[id].event)->flags & EVENT_IS_GRAPH) &&
            wanted[cells[id].event] && !take(selector, &whole, taker, context))
            return false;
    }
    return true;
}

bool selector_each_balance(struct sample_selector *selector, sample_taker *taker, void *context)
{
    selector_select(selector);
    for (cell_id id = 0; id < selector->balances.count; id++) {
        const struct cell *cell = &selector->profile->detail.cells.cells.items[id];
        struct sample_record sample = {selector->event, cell->thread,
                                       .weight = selector->balances.items[id].weight, .detail = ""};
        if (sample.weight == 0)
            continue;
        struct shape shape = selector_shape(selector, cell);
        sample.stack = shape.node;
        if (!(shape.traits & TRAIT_DROPPED) && !taker(context, selector, sample))
            return false;
    }
    return true;
}

void selector_free(struct sample_selector *selector)
{
    stack_filter_free(&selector->stack_filter);
    VEC_FREE(&selector->selection.amounts);
    VEC_FREE(&selector->balances);
    VEC_FREE(&selector->hides_thread);
    VEC_FREE(&selector->habits.of_thread);
    map_free(&selector->habits.holding);
    VEC_FREE(&selector->named_callers);
}
