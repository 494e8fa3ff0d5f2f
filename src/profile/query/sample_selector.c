#include "profile/query/sample_selector.h"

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

void selector_select(struct sample_selector *selector)
{
    if (selector->is_whole_run)
        return;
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

void selector_free(struct sample_selector *selector)
{
    stack_filter_free(&selector->stack_filter);
    VEC_FREE(&selector->selection.amounts);
    VEC_FREE(&selector->hides_thread);
    VEC_FREE(&selector->habits.of_thread);
    map_free(&selector->habits.holding);
    VEC_FREE(&selector->named_callers);
}
